#include "pmishim/lib/client.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "pmishim/wire/mapping.hpp"

namespace mpicheck::shim {
namespace {

using wire::Version;
using wire::Writer;

Client the_client;
pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
// An abort takes this alone, since pthread_mutex_trylock would need glibc 2.34.
std::atomic_flag in_use = ATOMIC_FLAG_INIT;

std::string_view variable(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

int number_in(const char* name, int otherwise) {
  return to_number(variable(name)).value_or(otherwise);
}

// An srun without the plugin hands an outer step's PMI_PORT on to its tasks.
bool is_own_step(std::string_view agents_job) {
  const char* job = getenv("SLURM_JOB_ID");
  const char* step = getenv("SLURM_STEP_ID");
  if (!job || !step) return true;
  std::array<char, 32> suffix{};
  snprintf(suffix.data(), suffix.size(), ".%s.%s", job, step);
  return ends_with(agents_job, suffix.data());
}

Status status_of(bool ok) {
  return ok ? success : failure;
}

Status check_pair(std::string_view key, std::string_view value) {
  if (key.empty()) return bad_key;
  if (key.size() > wire::longest_key) return bad_key_length;
  return value.size() > wire::longest_value ? bad_value_length : success;
}

}  // namespace

Locked::Locked() {
  pthread_mutex_lock(&the_lock);
  while (in_use.test_and_set()) sched_yield();
}

Locked::~Locked() {
  in_use.clear();
  pthread_mutex_unlock(&the_lock);
}

Client& Locked::operator*() const {
  return the_client;
}

void abort_job(int exit_code, bool whole_job, std::string_view message) {
  if (in_use.test_and_set()) return;  // Our exit then ends the step.
  the_client.abort(exit_code, whole_job, message);
  in_use.clear();
}

bool copy_out(std::string_view text, char* buffer, int capacity) {
  if (!buffer || capacity < 1) return false;
  const size_t count = std::min<size_t>(text.size(), capacity - 1);
  std::copy_n(text.data(), count, buffer);
  buffer[count] = '\0';
  return count == text.size();
}

bool Records::add(const store::Record& record) {
  if (size + record.size() > capacity) {
    void* larger = realloc(bytes, 2 * (size + record.size()));
    if (!larger) return false;
    bytes = static_cast<char*>(larger);
    capacity = 2 * (size + record.size());
  }
  record.write_to(bytes + size);
  size += record.size();
  return true;
}

Found Records::find(std::string_view key) const {
  Found last;
  for (size_t offset = 0; const auto record = at(offset);) {
    offset += record->size();
    if (record->key == key) last = record->value;
  }
  return last;
}

Writer Client::request(std::string_view pmi1, std::string_view pmi2) const {
  return pmi2_ ? Writer(Version::Pmi2, pmi2) : Writer(Version::Pmi1, pmi1);
}

Status Client::init() {
  if (ready_) return success;
  rank_ = number_in("PMI_RANK", 0);
  size_ = number_in("PMI_SIZE", 1);
  spawned_ = number_in("PMI_SPAWNED", 0) != 0;
  if (!getenv("PMI_FD") && !getenv("PMI_PORT")) {
    const int tasks = std::max(size_, number_in("SLURM_STEP_NUM_TASKS", 1));
    if (tasks > 1) {
      dprintf(STDERR_FILENO,
              "mpi-check: error: this is one of %d tasks, and no PMI server is in "
              "reach. Use srun --mpi-check or --mpi=pmi2. [no-server]\n",
              tasks);
      return failure;
    }
    rank_ = appnum_ = 0;
    ready_ = copy_out("singleton", job_.data(), static_cast<int>(job_.size()));
    return success;
  }
  bool ok = server_.open();
  if (ok && server_.by_port()) {
    ok = server_.call(Writer(Version::Pmi1, "initack").add("pmiid", variable("PMI_ID"))) != nullptr;
    for (int line = 0; ok && line < 3; ++line) {
      const wire::Message* setting = server_.receive();
      ok = setting != nullptr;
      size_ = ok ? setting->number("size", size_) : size_;
      rank_ = ok ? setting->number("rank", rank_) : rank_;
    }
  }
  if (ok) {
    const wire::Message* hello =
        server_.call(Writer(Version::Pmi1, "init").add("pmi_version", 2).add("pmi_subversion", 0));
    pmi2_ = hello != nullptr && hello->number("pmi_version", 1) == 2;
    ok = pmi2_ ? greet_pmi2() : greet_pmi1();
  }
  if (!ok) {
    dprintf(STDERR_FILENO,
            "mpi-check: error: no PMI server of this step answers on %s. [no-server]\n",
            server_.by_port() ? "PMI_PORT" : "PMI_FD; a wrapper may have closed it");
    server_.close();
  }
  ready_ = ok;
  return status_of(ok);
}

bool Client::remember_job(const wire::Message* reply, std::string_view field) {
  return reply != nullptr &&
         copy_out(reply->get(field), job_.data(), static_cast<int>(job_.size()));
}

bool Client::greet_pmi2() {
  Writer hello(Version::Pmi2, "fullinit");
  // Slurm's server insists on these three, and Hydra rejects an empty value.
  if (!variable("PMI_JOBID").empty()) hello.add("pmijobid", variable("PMI_JOBID"));
  hello.add("pmirank", rank_).flag("threaded", false);
  const wire::Message* reply = server_.call(hello.flag("shim", true));
  if (!reply) return false;
  rank_ = reply->number("rank", rank_);
  size_ = reply->number("size", size_);
  appnum_ = reply->number("appnum", -1);
  spawned_ = reply->find("spawner-jobid").has_value();
  on_agent_ = reply->find("table").has_value();
  if (on_agent_) {
    open_table(reply->get("table"), to_number<size_t>(reply->get("table-size")).value_or(0));
    return remember_job(reply, "jobid") && is_own_step(job());
  }
  Writer ask(Version::Pmi2, "job-getid");
  return remember_job(server_.call(ask), "jobid");
}

bool Client::greet_pmi1() {
  if (!server_.call(Writer(Version::Pmi1, "init").add("pmi_version", 1).add("pmi_subversion", 1))) {
    return false;
  }
  Writer ask_appnum(Version::Pmi1, "get_appnum");
  const wire::Message* reply = server_.call(ask_appnum);
  appnum_ = reply ? reply->number("appnum", -1) : -1;
  Writer ask_name(Version::Pmi1, "get_my_kvsname");
  return remember_job(server_.call(ask_name), "kvsname");
}

// In a container the path may be absent or lead elsewhere. Gets then go over the wire.
void Client::open_table(std::string_view locator, size_t size) {
  constexpr size_t token_size = sizeof(store::Header::token);
  std::array<char, 96> text{};
  if (locator.size() <= token_size || !copy_out(locator, text.data(), text.size())) return;
  std::array<char, 8> target{};
  if (readlink(&text[token_size], target.data(), target.size() - 1) < 0 ||
      std::string_view(target.data()) != "/memfd:") {
    return;
  }
  table_fd_ = open(&text[token_size], O_RDONLY | O_CLOEXEC);
  if (table_fd_ < 0) return;
  if (lseek(table_fd_, 0, SEEK_END) < static_cast<off_t>(size)) return void(close(table_fd_));
  map_table(size);
  if (table().token() != std::string_view(text.data(), token_size)) close_table();
}

void Client::map_table(size_t size) {
  void* mapped = table_ ? mremap(const_cast<char*>(table_), table_size_, size, MREMAP_MAYMOVE)
                        : mmap(nullptr, size, PROT_READ, MAP_SHARED, table_fd_, 0);
  if (!table_) close(table_fd_);  // The mapping holds the file from now on.
  if (mapped == MAP_FAILED) return close_table();
  table_ = static_cast<const char*>(mapped);
  table_size_ = size;
}

void Client::close_table() {
  if (table_) munmap(const_cast<char*>(table_), table_size_);
  table_ = nullptr;
  table_size_ = 0;
}

Status Client::finalize() {
  Writer goodbye = request("finalize", "finalize");
  const bool ok = alone() || server_.call(goodbye) != nullptr;
  server_.close();
  close_table();
  for (Records* records : {&unfenced_, &node_attributes_, &names_}) {
    free(records->bytes);
    *records = {};
  }
  ready_ = on_agent_ = false;
  return status_of(ok);
}

void Client::abort(int exit_code, bool whole_job, std::string_view message) {
  std::array<char, 512> text{};
  copy_out(message, text.data(), text.size());
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == ';' || c == '\n'; }, ' ');
  Writer notice = request("abort", "abort");
  notice.add("exitcode", exit_code);
  if (pmi2_) notice.flag("isworld", whole_job).add("msg", text.data());
  if (!alone() && server_.post(notice)) server_.flush();
}

Status Client::put(std::string_view key, std::string_view value) {
  if (const Status status = check_pair(key, value)) return status;
  // Other servers would cut such a value short, or never answer.
  const std::string_view separators = pmi2_ ? ";" : "\n";
  if (!alone() && !on_agent_ && contains(value, separators)) return bad_value;
  return unfenced_.add({key, value}) ? success : no_memory;
}

Status Client::fence() {
  if (alone()) return success;
  bool ok = true;
  for (size_t offset = 0; const auto record = unfenced_.at(offset);) {
    offset += record->size();
    Writer put = request("put", "kvs-put");
    if (!pmi2_) put.add("kvsname", job());
    put.add("key", record->key).add("value", record->value);
    ok &= on_agent_ ? server_.post(put.flag("quiet", true)) : server_.call(put) != nullptr;
  }
  unfenced_.size = 0;
  Writer barrier = request("barrier_in", "kvs-fence");
  const wire::Message* reply = server_.call(barrier);
  if (reply && table_) map_table(to_number<size_t>(reply->get("table-size")).value_or(0));
  return status_of(ok && reply != nullptr);
}

Found Client::value_of(Writer& request) {
  const wire::Message* reply = server_.call(request);
  if (!reply || (pmi2_ && reply->find("found") && !reply->flag("found"))) return std::nullopt;
  Found value = reply->find("value") ? reply->find("value") : reply->find("port");
  constexpr std::string_view hydra_suffix = " found=TRUE";
  if (value && !pmi2_ && ends_with(*value, hydra_suffix)) value->remove_suffix(hydra_suffix.size());
  return value;
}

Found Client::get(std::string_view key) {
  if (const Found own = unfenced_.find(key)) return own;
  if (alone()) return key == wire::mapping_key ? Found("(vector,(0,1,1))") : std::nullopt;
  if (table_) return table().find(key);
  Writer ask = request("get", "kvs-get");
  pmi2_ ? ask.add("jobid", job()).add("srcid", -1) : ask.add("kvsname", job());
  const Found value = value_of(ask.add("key", key));
  // Hydra keeps this one as a job attribute alone.
  return !value && pmi2_ && key == wire::mapping_key ? job_attribute(key) : value;
}

std::optional<store::Record> Client::next_pair(size_t& cursor) const {
  const store::TableView shared = table();
  while (cursor < shared.slot_count()) {
    const auto record = shared.record_in(cursor++);
    if (record && !unfenced_.find(record->key)) return record;
  }
  const auto record = unfenced_.at(cursor - shared.slot_count());
  if (record) cursor += record->size();
  return record;
}

Found Client::job_attribute(std::string_view key) {
  if (alone() && key == "universeSize") return "1";
  if (key == wire::mapping_key && (!pmi2_ || table_ || alone())) return get(key);
  if (alone()) return std::nullopt;
  if (pmi2_) return value_of(Writer(Version::Pmi2, "info-getjobattr").add("key", key));
  if (key != "universeSize") return std::nullopt;
  Writer ask(Version::Pmi1, "get_universe_size");
  const wire::Message* reply = server_.call(ask);
  return reply ? reply->find("size") : std::nullopt;
}

Status Client::put_node_attribute(std::string_view key, std::string_view value) {
  if (const Status status = check_pair(key, value)) return status;
  if (alone()) return node_attributes_.add({key, value}) ? success : no_memory;
  Writer put(Version::Pmi2, "info-putnodeattr");
  return status_of(pmi2_ && server_.call(put.add("key", key).add("value", value)) != nullptr);
}

Found Client::node_attribute(std::string_view key, bool wait) {
  if (alone() || !pmi2_) return node_attributes_.find(key);
  return value_of(Writer(Version::Pmi2, "info-getnodeattr").add("key", key).flag("wait", wait));
}

Status Client::publish(std::string_view name, std::string_view port) {
  if (const Status status = check_pair(name, port)) return status;
  if (alone()) return names_.add({name, port}) ? success : no_memory;
  Writer ask = request("publish_name", "name-publish");
  pmi2_ ? ask.add("name", name).add("infokeycount", 0) : ask.add("service", name);
  return status_of(server_.call(ask.add("port", port)) != nullptr);
}

Status Client::unpublish(std::string_view name) {
  if (alone()) return status_of(lookup(name) && names_.add({name, ""}));
  Writer ask = request("unpublish_name", "name-unpublish");
  pmi2_ ? ask.add("name", name).add("infokeycount", 0) : ask.add("service", name);
  return status_of(server_.call(ask) != nullptr);
}

Found Client::lookup(std::string_view name) {
  Writer ask = request("lookup_name", "name-lookup");
  pmi2_ ? ask.add("name", name).add("infokeycount", 0) : ask.add("service", name);
  const Found port = alone() ? names_.find(name) : value_of(ask);
  return port && !port->empty() ? port : std::nullopt;
}

}  // namespace mpicheck::shim
