#include "spank/launcher/supervise.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "launch/bridged_environment.hpp"

namespace mpicheck::launcher {
namespace {

// As the subreaper we inherit whatever a killed wrapper had started, and kill that in turn.
void kill_descendants() {
  const std::string list = "/proc/self/task/" + std::to_string(getpid()) + "/children";
  for (Words children; !(children = split(read_file(list).value_or(""), " \n")).empty();) {
    for (const std::string& word : children) {
      const pid_t pid = to_number(word).value_or(0);
      if (pid <= 0 || kill(pid, SIGKILL) != 0) return;
      waitpid(pid, nullptr, 0);
    }
  }
}

[[noreturn]] void end_like(int status) {
  if (WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0);  // The program's core file is the one to keep.
    signal(WTERMSIG(status), SIG_DFL);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    kill(getpid(), WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  }
  _exit(WEXITSTATUS(status));
}

// Returns the child's wait status once it has ended.
std::optional<int> handle_signal(int signals, pid_t child) {
  signalfd_siginfo info{};
  if (read(signals, &info, sizeof info) != sizeof info) return std::nullopt;
  if (info.ssi_signo != SIGCHLD) {
    // Slurm, as root, and the terminal signal every process of the step themselves.
    const bool for_us_alone =
        info.ssi_code == SI_USER && info.ssi_uid != 0 && static_cast<pid_t>(info.ssi_pid) != child;
    if (for_us_alone) kill(child, static_cast<int>(info.ssi_signo));
    return std::nullopt;
  }
  std::optional<int> result;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child) result = status;
  }
  return result;
}

}  // namespace

void supervise(Task task, AgentLink& agent, launch::Start start) {
  sigset_t all;
  sigset_t inherited;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &inherited);
  const auto inherited_child_action = signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Fd signals(checked(signalfd(-1, &all, SFD_CLOEXEC), "signalfd"));
  Fd pmi_fd = agent.take_pmi_fd();

  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (start.pass_pmi_fd) {
      // Above the descriptors that shells and their users pick for themselves.
      start.edits.push_back(Edit::set("PMI_FD", std::to_string(fcntl(pmi_fd.get(), F_DUPFD, 20))));
    }
    enter_bridge(task.env, start.edits);
    signal(SIGCHLD, inherited_child_action);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    task.exec();
  }
  pmi_fd = Fd();
  prctl(PR_SET_NAME, "mpi-check-rank");  // ps would show the number in /proc/self/fd/N

  std::optional<int> status;
  for (;;) {
    std::array<pollfd, 2> ready = {{{agent.socket(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    poll(ready.data(), status ? 1 : 2, -1);
    if (ready[0].revents != 0) {
      const auto reply = agent.next();
      if (reply && std::holds_alternative<launch::Say>(*reply)) continue;
      const bool released = reply && std::holds_alternative<launch::Release>(*reply);
      if (!status) kill(child, SIGKILL);
      // Without cgroups, Slurm would lose sight of what a killed wrapper leaves running.
      if (!released || WIFSIGNALED(status.value_or(0))) kill_descendants();
      if (!reply) agent.give_up();
      if (const auto* end = std::get_if<launch::End>(&*reply)) agent.exit_with(end->exit_code);
      if (std::get<launch::Release>(*reply).last) agent.next();
      end_like(status.value_or(SIGKILL));
    }
    if (ready[1].revents != 0) {
      status = handle_signal(signals.get(), child);
      if (status) agent.send(launch::Ended{*status});
    }
  }
}

}  // namespace mpicheck::launcher
