// Stands between slurmstepd and the program, asks the agent, and becomes the program. It is static,
// so the job's LD_PRELOAD and LD_LIBRARY_PATH cannot touch it, and it runs after the prologs, so it
// sees what the program will.
#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>

#include "launch/bridged_environment.hpp"
#include "launch/settings.hpp"
#include "launch/unchecked.hpp"
#include "report/render.hpp"
#include "spank/launcher/agent_link.hpp"
#include "spank/launcher/passage.hpp"
#include "spank/watcher/start.hpp"

namespace mpicheck::launcher {
namespace {

void apply(launch::Start start, Fd pmi_socket, Task& task) {
  write_all(STDERR_FILENO, render(start.messages, task.ticket.manner));
  if (!start.command.empty()) task.command = std::move(start.command);
  if (start.connection == launch::Connection::Slurm) return task.env.apply(start.edits);
  if (start.connection == launch::Connection::BridgeByDescriptor) {
    const int kept = fcntl(pmi_socket.get(), F_DUPFD, launch::first_descriptor_of_ours);
    start.edits.push_back(Edit::set("PMI_FD", std::to_string(kept)));
  }
  open_passage(start, task);
  enter_bridge(task.env, start.edits);
}

void check(Task& task, const Step& step, Ledger* ledger) {
  AgentLink agent(task, step, ledger);
  auto reply = agent.ask();
  if (!reply) {
    if (task.ticket.speaks && Settings::from(task.env).trace) {
      write_all(STDERR_FILENO,
                render_trace(step.node_name,
                             task.command[0] + " shows no sign of MPI, and starts as it is"));
    }
  } else if (auto* start = std::get_if<launch::Start>(&*reply)) {
    apply(std::move(*start), agent.take_pmi_socket(), task);
  } else if (const auto* refusal = std::get_if<launch::Refuse>(&*reply)) {
    _exit(refusal->exit_code);
  } else {
    throw std::runtime_error(std::get<launch::Unchecked>(*reply).cause);
  }
}

// Under warn, one task speaks for its program, and the ledger is for the watcher alone.
void check_and_watch(Task& task, const Step& step) {
  const Ticket& ticket = task.ticket;
  std::optional<Ledger> ledger;
  const auto for_agent = [&] { return ledger && ticket.doorbell_fd >= 0 ? &*ledger : nullptr; };
  try {
    if (ticket.ledger_fd >= 0) ledger.emplace(Fd(ticket.ledger_fd));
    if (ledger && watcher::has_log_duty({ticket, task.command}, task.env, step)) {
      ledger->logbook().take_duty();
    }
    if (ticket.mode > Mode::Warn || ticket.speaks) check(task, step, for_agent());
  } catch (const std::exception& error) {
    if (ticket.is_spawned()) throw;  // Without its parent, it might do the parent's work again.
    return launch::run_unchecked(for_agent(), task.env, ticket.speaks, ticket.manner, error.what());
  }
  if (!ledger) return;
  ledger->end_turn();
  watcher::watch_if_opaque({ticket, task.command}, task.env, step, *ledger);
}

}  // namespace
}  // namespace mpicheck::launcher

int main(int argc, char** argv) try {
  using namespace mpicheck;
  if (argc == 1 && argv[0] == std::string_view(watcher::process_name)) return watcher::run();
  auto task = launcher::Task::recover(argc, argv);
  if (task.command.empty()) {
    write_all(STDERR_FILENO, "mpi-check: this is an internal part; see mpi-check --help\n");
    return 2;
  }
  const Ticket& ticket = task.ticket;
  for (const int fd : {ticket.ledger_fd, ticket.doorbell_fd}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  const auto step = Step::from(task.env);
  if (step && ticket.mode != Mode::Off) launcher::check_and_watch(task, *step);
  task.exec();
} catch (const std::exception& error) {
  mpicheck::write_all(STDERR_FILENO, std::string("mpi-check: error: ") + error.what() + "\n");
  return 1;
}
