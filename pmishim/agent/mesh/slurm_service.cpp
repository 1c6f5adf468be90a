#include "pmishim/agent/mesh/slurm_service.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/process.hpp"
#include "base/record.hpp"

namespace mpicheck::agent {
namespace {

constexpr size_t secret_digits = 64;
constexpr const char* key_prefix = "mpi-check.";

// Global, because Slurm's own plugins take their symbols from it.
void* load(const std::string& libpmi) {
  void* handle = dlopen(libpmi.c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (!handle) throw std::runtime_error(dlerror());
  return handle;
}

class Libpmi {
 public:
  explicit Libpmi(const std::string& path) : handle_(load(path)) {
    int spawned = 0;
    call("PMI_Init", &spawned);
    call("PMI_KVS_Get_my_name", store_.data(), static_cast<int>(store_.size()));
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    if (!function || function(arguments...) != 0) {
      throw std::runtime_error(std::string(name) + " failed in Slurm's libpmi");
    }
  }

  void put(const std::string& key, const std::string& value) const {
    call("PMI_KVS_Put", store_.data(), (key_prefix + key).c_str(), value.c_str());
  }

  void commit() const { call("PMI_KVS_Commit", store_.data()); }

  std::string get(const std::string& key) const {
    std::array<char, 1024> value{};
    call("PMI_KVS_Get", store_.data(), (key_prefix + key).c_str(), value.data(),
         static_cast<int>(value.size()));
    return value.data();
  }

 private:
  void* handle_;
  std::array<char, 256> store_{};
};

Directions meet(const Meeting::Request& request) {
  setenv("SLURM_PROCID", std::to_string(request.node).c_str(), 1);
  setenv("SLURM_NPROCS", std::to_string(request.shape.nodes).c_str(), 1);
  setenv("SLURM_PMI_RESP_IFHN", request.callback_host.c_str(), 1);
  // Microseconds that each caller waits for each other one, to spare srun. The default is 500.
  setenv("PMI_TIME", request.shape.nodes <= 256 ? "1" : "100", 1);
  const Libpmi pmi(request.libpmi);
  Directions directions;
  if (request.node == 0) {
    directions.secret = random_hex(secret_digits);
    pmi.put("secret", directions.secret);
  }
  if (request.shape.publishes(request.node)) {
    pmi.put(std::to_string(request.node), request.address);
    pmi.commit();
  }
  pmi.call("PMI_Barrier");
  if (request.node > 0) {
    directions.secret = pmi.get("secret");
    directions.contact = pmi.get(std::to_string(request.shape.first_contact(request.node)));
  }
  return directions;
}

[[noreturn]] void meet_in_child(const Meeting::Request& request, int answer) {
  constexpr int answer_fd = 3;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "mpi-check-meet");
  arrange_descriptors({-1, -1, -1, answer});
  Directions directions;
  try {
    directions = meet(request);
  } catch (const std::exception& error) {
    directions.error = error.what();
  }
  write_all(answer_fd, frame(directions));
  _exit(0);
}

}  // namespace

Meeting::Meeting(Loop& loop, const Request& request,
                 std::function<void(const Directions&)> on_done) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const Fd theirs(ends[1]);
  answer_.emplace(loop, Fd(ends[0]));
  child_ = checked(fork(), "fork");
  if (child_ == 0) meet_in_child(request, theirs.get());

  answer_->on_end = [on_done](int /*error*/) {
    on_done({"Slurm's libpmi gave up; is slurm.conf readable and munge running?", "", ""});
  };
  answer_->on_input = [this, on_done = std::move(on_done)](char* bytes, size_t size) {
    const size_t length = whole_frame({bytes, size}, 1 << 16);
    if (length > 0) {
      answer_->close();
      on_done(unframe<Directions>({bytes, size}, length));
    }
    return length;
  };
}

Meeting::~Meeting() {
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

void end_step(const std::string& libpmi) {
  capture({"/proc/self/exe", "end-step", libpmi}, Environment::current(), 10000);
}

int end_step_main(const std::string& libpmi) {
  const Libpmi pmi(libpmi);
  // In Slurm 24.11, PMI_Abort ends no step unless a put or a barrier has done this.
  using Init = void (*)(const char*);
  if (const auto init = reinterpret_cast<Init>(dlsym(RTLD_DEFAULT, "slurm_init"))) init(nullptr);
  pmi.call("PMI_Abort", 0, static_cast<const char*>(nullptr));
  return 1;
}

Words host_names(const std::string& libpmi, const std::string& list) {
  const Captured run = capture({"/proc/self/exe", "host-names", libpmi, list}, {}, 2000);
  return run.finished && run.exit_code == 0 ? split(run.output, "\n") : Words();
}

int host_names_main(const std::string& libpmi, const std::string& list) {
  void* slurm = load(libpmi);
  const auto create =
      reinterpret_cast<void* (*)(const char*)>(dlsym(slurm, "slurm_hostlist_create"));
  const auto shift = reinterpret_cast<char* (*)(void*)>(dlsym(slurm, "slurm_hostlist_shift"));
  void* hosts = create && shift ? create(list.c_str()) : nullptr;
  if (!hosts) return 1;
  while (const char* name = shift(hosts)) puts(name);
  return 0;
}

}  // namespace mpicheck::agent
