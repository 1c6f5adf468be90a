#include "spank/launcher/agent_link.hpp"

#include <unistd.h>

#include <thread>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/record.hpp"
#include "base/search_path.hpp"
#include "launch/delays.hpp"
#include "launch/installation.hpp"
#include "spank/launcher/host_side.hpp"

namespace mpicheck::launcher {
namespace {

using namespace std::chrono_literals;
using Stage = Ledger::Stage;

constexpr auto election_pause = 1ms;

bool receive_exactly(int socket, std::string& bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, &bytes[done], bytes.size() - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

std::string socket_name(const Task& task, const Step& step) {
  const Ticket& ticket = task.ticket;
  // Under warn the agent answers one task and leaves.
  const std::string token = ticket.mode <= Mode::Warn     ? random_hex(24)
                            : ticket.socket_token.empty() ? task.env.get("SLURM_SRUN_COMM_PORT")
                                                          : ticket.socket_token;
  return "mpi-check." + step.id() + "." + std::to_string(step.node) + "." + token;
}

}  // namespace

AgentLink::AgentLink(const Task& task, const Step& step, Ledger* ledger)
    : task_(task), ledger_(ledger), name_(socket_name(task, step)) {}

// In a mixed step the other tasks' agent must hear of this one, whatever it runs.
bool AgentLink::needs_agent(Look look) const {
  const Ticket& ticket = task_.ticket;
  return ticket.is_spawned() || (ticket.mixed && ticket.mode > Mode::Warn) ||
         !plainly_serial(task_.command, task_.env, ticket.asked && ticket.mode > Mode::Warn, look);
}

// Returns a connection to it, which is made first so that the agent has a caller however it ends.
Fd AgentLink::start_agent(Fd listener) {
  const Ticket& ticket = task_.ticket;
  const Fd container_root = is_contained(ticket) ? open_root() : Fd();
  const auto start = [&] {
    const Installation installation{ticket.installation};
    for (const std::string& part :
         {installation.agent(), installation.shim_folder() + "/libpmi2.so"}) {
      if (!exists(part)) throw std::runtime_error("this task cannot see " + part);
    }
    // Nothing of the user's environment may steer the agent; it gets that with each task's call.
    const Words command = {installation.agent()};
    static_assert(launch::listener_fd == 3 && launch::voice_fd == 4 && launch::ledger_fd == 5 &&
                  launch::doorbell_fd == 6 && launch::container_root_fd == 7 &&
                  launch::output_fd == 8);
    checked(start_orphan(command[0], command, {},
                         {-1, -1, -1, listener.get(), STDERR_FILENO, ticket.ledger_fd,
                          ticket.doorbell_fd, container_root.get(), STDOUT_FILENO}),
            "starting the agent");
  };
  Fd agent = connect_local(name_, 0s);
  container_root ? do_on_host(ticket, start) : start();
  started_agent_ = true;
  return agent;
}

// The launchers take turns, so a node gets one agent however long that takes to answer. The name
// is bound once, and held until every task has called, so no other user can take it.
Fd AgentLink::reach_by_ledger() {
  if (ledger_->stage() < Stage::AgentStarted) {
    ledger_->take_turn();
    if (ledger_->stage() < Stage::AgentStarted) {
      const Look look = ledger_->stage() == Stage::Untouched ? Look::Behind : Look::AtCommand;
      // A program that is not there will never call PMI, and slurmstepd will say so for us.
      if (exists(resolve_like_slurm(task_.command[0], task_.env))) {
        ledger_->set_stage(Stage::Launching);
      }
      if (!needs_agent(look)) return {};
      Fd agent = start_agent(listen_local(name_));
      ledger_->set_stage(Stage::AgentStarted);
      ledger_->end_turn();
      return agent;
    }
    ledger_->end_turn();
  }
  Fd agent = ledger_->stage() == Stage::AgentStarted ? connect_local(name_, 0s) : Fd();
  if (!agent) require_hosts_network(task_.ticket);  // That would be why.
  if (!agent || !peer_is_me(agent.get())) throw std::runtime_error("the agent is not running");
  return agent;
}

// Binding the name is the election. Another user may have guessed it.
Fd AgentLink::reach_by_name() {
  if (!needs_agent(Look::Behind)) return {};
  for (auto since = std::chrono::steady_clock::now();;) {
    Fd agent = connect_local(name_, 1s);
    if (agent && peer_is_me(agent.get())) return agent;
    if (agent || std::chrono::steady_clock::now() - since > delay::squatted_name) {
      name_ += "+";
      since = std::chrono::steady_clock::now();
      if (name_.size() > 100) throw std::runtime_error("another user holds our socket names");
    } else if (Fd listener = listen_local(name_)) {
      return start_agent(std::move(listener));
    } else {
      std::this_thread::sleep_for(election_pause);  // The winner is between bind and listen.
    }
  }
}

std::optional<launch::Reply> AgentLink::converse(const Fd& agent) {
  auto [ours, theirs] = socket_pair();
  pmi_socket_ = std::move(ours);
  const launch::Ask ask{task_.ticket, task_.command, task_.env, real_path("."), task_.birth};
  send_all(agent.get(), frame(ask), Fd(std::move(theirs)).get());
  std::string header(frame_header_size, '\0');
  if (!receive_exactly(agent.get(), header)) return std::nullopt;
  std::string body(decode<uint32_t>(header), '\0');
  if (!receive_exactly(agent.get(), body)) return std::nullopt;
  return decode<launch::Reply>(body);
}

std::optional<launch::Reply> AgentLink::ask() {
  for (;;) {
    const Fd agent = ledger_ ? reach_by_ledger() : reach_by_name();
    if (!agent) return std::nullopt;
    if (auto reply = converse(agent)) return reply;
    if (ledger_ || started_agent_) throw std::runtime_error("the agent ended without an answer");
    // It was the agent of an earlier `mpi-check run` of this script.
    std::this_thread::sleep_for(10 * election_pause);
  }
}

}  // namespace mpicheck::launcher
