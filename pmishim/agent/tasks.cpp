#include "pmishim/agent/tasks.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/record.hpp"
#include "launch/delays.hpp"

namespace mpicheck::agent {

Tasks::Tasks(io::Loop& loop, Fd listener)
    : loop_(loop),
      listener_(loop, std::move(listener), io::Listener::Callers::ThisUser,
                [this](Fd socket) { admit(std::move(socket)); }),
      poller_(loop, [this] { poll_processes(); }) {}

void Tasks::admit(Fd socket) {
  const int caller = socket.get();
  const auto channel = callers_[caller] = std::make_shared<io::Channel>(loop_, std::move(socket));
  channel->on_end = [this, caller](int /*error*/) { io::retire(loop_, callers_[caller]); };
  channel->read_frames(launch::frame_limit, [this, caller](std::string_view bytes) {
    hear(caller, unframe<launch::Ask>(bytes));
  });
  channel->read_now();
}

void Tasks::begin(const Step& step, const Ticket& ticket) {
  step_ = step;
  tasks_.resize(step.local_ranks.size());
  if (ticket.ledger_fd < 0) return;
  if (ticket.doorbell_fd < 0) return void(ledger_under_warn_.emplace(Fd(launch::ledger_fd)));
  ledger_.emplace(Fd(launch::ledger_fd)).mark_agent();
  io::Channel& doorbell = doorbell_.emplace(loop_, Fd(launch::doorbell_fd));
  doorbell.read_with([this](char* /*bytes*/, size_t size) {
    read_ledger();
    return size;
  });
  doorbell.on_end = [](int /*error*/) { throw std::runtime_error("slurmstepd has gone"); };
}

const Ledger* Tasks::ledger_for_log() const {
  const auto& ledger = ledger_ ? ledger_ : ledger_under_warn_;
  return ledger ? &*ledger : nullptr;
}

void Tasks::hear(int caller, launch::Ask ask) {
  const auto step = Step::from(ask.env);
  if (!step || ask.command.empty()) throw MalformedRecord();
  if (tasks_.empty()) begin(*step, ask.ticket);
  const auto& ranks = step_.local_ranks;
  const size_t index = std::find(ranks.begin(), ranks.end(), step->rank) - ranks.begin();
  // The second `mpi-check run` of a script must wait for an agent of its own.
  if (index == ranks.size() || tasks_[index].called) return io::retire(loop_, callers_[caller]);
  Task& task = tasks_[index];
  task.called = true;
  task.launcher = std::exchange(callers_[caller], nullptr);
  task.launcher->on_end = [this, &task](int /*error*/) { io::retire(loop_, task.launcher); };
  task.pmi_socket = task.launcher->take_passed();
  task.pid = peer_process(caller);
  watch(index);
  if (++called_ == tasks_.size()) listener_.close();
  on_ask(index, std::move(ask));
}

// slurmstepd tells of an end only after the task's epilog, and sleeps 100 ms between tasks.
void Tasks::watch(size_t index) {
  constexpr long pidfd_open = 434;  // on every architecture; glibc 2.28 does not know it
  Task& task = tasks_[index];
  task.process = Fd(static_cast<int>(syscall(pidfd_open, task.pid, 0)));
  if (!task.process) return poller_.start_in(delay::tick);  // Linux before 5.3
  task.exit_watch = std::make_unique<io::Event>(loop_, task.process.get(), EV_READ,
                                                [this, index] { process_ended(index); });
  task.exit_watch->start();
}

void Tasks::poll_processes() {
  for (size_t index = 0; index < tasks_.size(); ++index) {
    if (tasks_[index].pid == 0 || tasks_[index].process) continue;
    kill(tasks_[index].pid, 0) == 0 ? poller_.start_in(delay::tick) : process_ended(index);
  }
}

void Tasks::process_ended(size_t index) {
  Task& task = tasks_[index];
  if (task.exit_watch) task.exit_watch->stop();
  task.pid = 0;
  on_end(index, std::nullopt);
  if (ledger_ || any(tasks_, [](const Task& other) { return other.pid != 0; })) return;
  // Without the plugin nobody tells of the tasks that never called.
  for (size_t other = 0; other < tasks_.size(); ++other) on_end(other, std::nullopt);
}

void Tasks::read_ledger() {
  for (size_t index = 0; ledger_ && index < tasks_.size(); ++index) {
    const auto status = ledger_->wait_status(index);
    if (!status || std::exchange(tasks_[index].status_told, true)) continue;
    tasks_[index].pid = 0;
    on_end(index, status);
  }
}

void Tasks::reply(size_t task, const launch::Reply& reply) {
  if (const auto& launcher = tasks_.at(task).launcher) launcher->send(frame(reply));
}

void Tasks::reply_to_all(const launch::Reply& reply) {
  for (size_t task = 0; task < tasks_.size(); ++task) this->reply(task, reply);
}

bool Tasks::are_suspended() const {
  const auto is_live = [](const Task& task) { return task.pid != 0; };
  return any(tasks_, is_live) && !any(tasks_, [&](const Task& task) {
           return is_live(task) && process_state(task.pid) != 'T';
         });
}

pid_t Tasks::process_of(int rank) const {
  const auto& ranks = step_.local_ranks;
  return tasks_.at(std::find(ranks.begin(), ranks.end(), rank) - ranks.begin()).pid;
}

void Tasks::mark_children(bool any_run) {
  if (std::exchange(children_run_, any_run) != any_run && ledger_) ledger_->mark_children(any_run);
}

void Tasks::kill_all() const {
  for (const Task& task : tasks_) {
    if (task.pid != 0) kill(task.pid, SIGKILL);
  }
}

}  // namespace mpicheck::agent
