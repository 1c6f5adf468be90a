#include "launch/ledger.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "launch/step.hpp"

namespace mpicheck {

struct Ledger::Page {
  std::atomic<Stage> stage;
  std::atomic<int> node;
  std::array<char, 256> node_name;
  std::atomic<pid_t> watcher;
  std::array<std::atomic<pid_t>, watched_tasks> watched;
  pid_t creator;
  int port;
  std::array<char, 2 * HubContact::half_size> secret;
  std::array<std::atomic<int>, most_tasks_per_node> ends;  // one more than each wait status
  Logbook logbook;
};

namespace {

// Each is a record lock on one byte, which the kernel drops when its holder ends.
enum Lock { turn_lock, agent_lock, children_lock, logbook_lock };

struct flock lock(int fd, int command, Lock which, int type) {
  struct flock range {};
  range.l_type = static_cast<int16_t>(type);
  range.l_start = which;
  range.l_len = 1;
  TEMP_FAILURE_RETRY(fcntl(fd, command, &range));
  return range;
}

}  // namespace

Ledger Ledger::create(const HubContact& hub) {
  Fd file(
      checked(memfd_create("mpi-check-ledger", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  checked(ftruncate(file.get(), sizeof(Page)), "sizing the ledger");
  // Or the job could shrink it, and slurmstepd would die of SIGBUS.
  checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), "sealing the ledger");
  Ledger ledger(std::move(file));
  ledger.page_->creator = getpid();
  ledger.page_->port = hub.port;
  hub.secret.copy(ledger.page_->secret.data(), ledger.page_->secret.size());
  ledger.set_node(-1, "");
  return ledger;
}

Ledger::Ledger(Fd file) : file_(std::move(file)) {
  void* memory = mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  checked(memory == MAP_FAILED ? -1 : 0, "mapping the ledger");
  page_.reset(static_cast<Page*>(memory), [](Page* page) { munmap(page, sizeof(Page)); });
}

HubContact Ledger::hub() const {
  return {page_->port, {page_->secret.data(), page_->secret.size()}};
}

pid_t Ledger::creator() const {
  return page_->creator;
}

Ledger::Stage Ledger::stage() const {
  return page_->stage;
}

void Ledger::set_stage(Stage stage) {
  page_->stage = stage;
}

int Ledger::node() const {
  return page_->node;
}

std::string Ledger::node_name() const {
  return {page_->node_name.data(), strnlen(page_->node_name.data(), page_->node_name.size())};
}

void Ledger::set_node(int node, const std::string& name) {
  name.copy(page_->node_name.data(), page_->node_name.size());
  page_->node = node;
}

void Ledger::record_end(size_t task, int wait_status) {
  page_->logbook.task_ended(wait_status);
  if (task >= page_->ends.size()) return;
  page_->ends[task] = wait_status + 1;
  if (task < watched_tasks) syscall(SYS_futex, &page_->ends[task], FUTEX_WAKE, 1);
}

void Ledger::await_end(size_t task, std::chrono::nanoseconds time) const {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(time);
  const timespec limit{seconds.count(), (time - seconds).count()};
  syscall(SYS_futex, &page_->ends.at(task), FUTEX_WAIT, 0, &limit);
}

std::optional<int> Ledger::wait_status(size_t task) const {
  const int entry = page_->ends.at(task);
  return entry > 0 ? std::optional(entry - 1) : std::nullopt;
}

void Ledger::set_watched(size_t task, pid_t process) {
  page_->watched.at(task) = process;
}

pid_t Ledger::watched(size_t task) const {
  return page_->watched.at(task);
}

void Ledger::set_watcher(pid_t process) {
  page_->watcher = process;
}

pid_t Ledger::watcher() const {
  return page_->watcher;
}

Logbook& Ledger::logbook() const {
  return page_->logbook;
}

void Ledger::keep(const Draft& draft) const {
  if (draft.line.empty()) return;
  lock(fd(), F_SETLKW, logbook_lock, F_WRLCK);
  page_->logbook.keep(draft);
  lock(fd(), F_SETLK, logbook_lock, F_UNLCK);
}

void Ledger::take_turn() const {
  lock(fd(), F_SETLKW, turn_lock, F_WRLCK);
}

void Ledger::end_turn() const {
  lock(fd(), F_SETLK, turn_lock, F_UNLCK);
}

void Ledger::mark_agent() const {
  lock(fd(), F_SETLK, agent_lock, F_WRLCK);
}

void Ledger::mark_children(bool any_run) const {
  lock(fd(), F_SETLK, children_lock, any_run ? F_WRLCK : F_UNLCK);
}

bool Ledger::has_children() const {
  return lock(fd(), F_GETLK, children_lock, F_WRLCK).l_type != F_UNLCK;
}

void Ledger::await_children() const {
  lock(fd(), F_SETLKW, children_lock, F_RDLCK);
}

pid_t Ledger::agent_process() const {
  const struct flock holder = lock(fd(), F_GETLK, agent_lock, F_WRLCK);
  return holder.l_type == F_UNLCK ? 0 : holder.l_pid;
}

}  // namespace mpicheck
