#include "spank/launcher/agent_link.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/record.hpp"
#include "check/program/triage.hpp"
#include "launch/installation.hpp"

namespace mpicheck::launcher {
namespace {

constexpr useconds_t election_pause_us = 200;
constexpr int most_election_rounds = 500;

bool receive_exactly(int socket, std::string& bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, &bytes[done], bytes.size() - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

// The agent is nobody's child in the step: slurmstepd sleeps 100 ms whenever it reaps a process
// while tasks remain, and the program must not find a child that it did not start.
void start_orphan(char** argv, char** envp, int listener, int ledger) {
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t middle = vfork();
  if (middle == 0) {
    if (vfork() == 0) {
      static_assert(launch::listener_fd == 3 && launch::ledger_fd == 4);
      arrange_descriptors({-1, -1, -1, listener, ledger});
      execve(argv[0], argv, envp);
    }
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  waitpid(checked(middle, "vfork"), nullptr, 0);
}

}  // namespace

AgentLink::AgentLink(const Task& task, const Step& step)
    : task_(task),
      step_(step),
      name_("mpi-check." + step.id() + "." + std::to_string(step.node) + "." +
            (task.ticket.socket_token.empty() ? task.env.get("SLURM_SRUN_COMM_PORT")
                                              : task.ticket.socket_token)) {}

void AgentLink::start_agent(const Fd& listener) const {
  const Words command = {Installation::beside("/proc/self/exe").agent()};
  if (access(command[0].c_str(), X_OK) != 0) {
    throw std::runtime_error("the agent is not among the files that this task can see");
  }
  // Slurm's variables lead Slurm's libpmi to srun. Nothing else of the user's may steer the agent.
  const Environment env = task_.env.select({"SLURM_", "SLURMD_"});
  start_orphan(null_terminated(command).data(), null_terminated(env.entries()).data(),
               listener.get(), task_.ticket.ledger_fd);
}

// False if no agent is needed.
bool AgentLink::connect_or_start() {
  for (int round = 1;; ++round) {
    socket_ = connect_local(name_);
    if (socket_ && peer_is_me(socket_.get())) return true;
    if (socket_ || round % most_election_rounds == 0) {
      name_ += "+";  // Another user holds the name.
      if (name_.size() > 100) throw std::runtime_error("another user holds our socket names");
    } else if (started_agent_) {
      throw std::runtime_error("the agent ended without an answer");
    } else if (const Fd listener = listen_local(name_)) {
      if (!task_.ticket.mixed && plainly_serial(task_.command, task_.env, task_.ticket.asked)) {
        return false;
      }
      start_agent(listener);
      started_agent_ = true;
    } else {
      usleep(election_pause_us);  // The winner is between bind and listen.
    }
  }
}

// Nothing if the other end closed first: it was a launcher that found the program serial.
std::optional<launch::Start> AgentLink::converse() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  pmi_fd_ = Fd(ends[0]);
  send(launch::Ask{task_.ticket, task_.command, task_.env, real_path(".")}, Fd(ends[1]).get());
  bool held = false;
  while (auto reply = next()) {
    held |= std::holds_alternative<launch::Held>(*reply);
    if (const auto* end = std::get_if<launch::End>(&*reply)) exit_with(end->exit_code);
    if (const auto* unchecked = std::get_if<launch::Unchecked>(&*reply)) {
      throw std::runtime_error(printable(unchecked->cause));
    }
    if (auto* start = std::get_if<launch::Start>(&*reply)) {
      scratch_folder_ = start->scratch_folder;
      return std::move(*start);
    }
  }
  if (held) give_up();
  return std::nullopt;
}

std::optional<launch::Start> AgentLink::ask() {
  while (connect_or_start()) {
    if (auto start = converse()) return start;
  }
  return std::nullopt;
}

void AgentLink::send(const launch::Request& request, int passed) {
  send_all(socket_.get(), frame(request), passed);  // A failure shows as end of file in next().
}

std::optional<launch::Reply> AgentLink::next() {
  std::string header(frame_header_size, '\0');
  if (!receive_exactly(socket_.get(), header)) return std::nullopt;
  std::string body(decode<uint32_t>(header), '\0');
  if (!receive_exactly(socket_.get(), body)) return std::nullopt;
  auto reply = decode<launch::Reply>(body);
  if (const auto* say = std::get_if<launch::Say>(&reply)) write_all(STDERR_FILENO, say->text);
  return reply;
}

void AgentLink::exit_with(int code) {
  shutdown(socket_.get(), SHUT_WR);
  while (next()) {
  }
  _exit(code);
}

void AgentLink::give_up() const {
  // One launcher wins this name and speaks. Only on the first node: other agents have a parent in
  // the tree, which reports them. The pause also lets a step-wide SIGKILL reach us first.
  const Fd speaker = listen_local(name_ + ".lost");
  usleep(200000);
  if (speaker && !scratch_folder_.empty()) remove_tree(scratch_folder_);
  if (speaker && step_.node == 0) {
    write_all(STDERR_FILENO, "mpi-check: error: the agent on node " + printable(step_.node_name) +
                                 " died; ending the step. [node-lost]\n");
  }
  _exit(1);
}

}  // namespace mpicheck::launcher
