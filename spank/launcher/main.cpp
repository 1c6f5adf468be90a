// Stands between slurmstepd and the program. It is static, so the job's LD_PRELOAD and
// LD_LIBRARY_PATH cannot touch it, and it runs after the prologs, so it sees what the program will.
#include <unistd.h>

#include "spank/launcher/supervise.hpp"

namespace mpicheck::launcher {
namespace {

[[noreturn]] void launch_checked(Task& task, const Step& step) {
  AgentLink agent(task, step);
  std::optional<launch::Start> start;
  try {
    start = agent.ask();
  } catch (const std::exception& error) {
    if (step.rank == 0) {
      write_all(STDERR_FILENO,
                std::string("mpi-check: ") + error.what() + "; running unchecked. [unchecked]\n");
    }
  }
  if (task.ticket.ledger_fd >= 0) close(task.ticket.ledger_fd);
  if (start && start->supervise) supervise(task, agent, *start);
  if (start) task.env.apply(start->edits);
  task.exec();
}

}  // namespace
}  // namespace mpicheck::launcher

int main(int argc, char** argv) try {
  using namespace mpicheck;
  auto task = launcher::Task::recover(argc, argv);
  if (task.command.empty()) {
    write_all(STDERR_FILENO, "mpi-check: this is an internal part; see mpi-check --help\n");
    return 2;
  }
  const auto step = Step::from(task.env);
  if (task.ticket.mode != Mode::Off && step) launcher::launch_checked(task, *step);
  if (task.ticket.ledger_fd >= 0) close(task.ticket.ledger_fd);
  task.exec();
} catch (const std::exception& error) {
  mpicheck::write_all(STDERR_FILENO, std::string("mpi-check: error: ") + error.what() + "\n");
  return 1;
}
