// mpi-check-hub: one for each step. The plugin in srun starts it when a node first calls.
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "pmishim/hub/server.hpp"
#include "report/render.hpp"

namespace mpicheck::hub {
namespace {

void serve(bool avoids_sigterm) {
  HubContact contact{0, std::string(2 * HubContact::half_size, '\0')};
  if (recv(hub_control_fd, contact.secret.data(), contact.secret.size(), MSG_WAITALL) <= 0) {
    throw std::runtime_error("this is an internal part; see mpi-check --help");
  }
  block_all_signals();  // Ctrl-C is srun's business.
  lift_soft_limits();
  const pid_t srun = getppid();
  const auto set_exit_code = [](int code) {
    write_all(hub_control_fd, std::string(1, static_cast<char>(code)));
  };
  // On SIGTERM, srun of every release has Slurm kill the step, all of its components included.
  // SIGPIPE does the same, and --ignore-signals cannot name it (26.05.7, src/srun/signals.c:94).
  const auto kill_step = [srun, avoids_sigterm] {
    if (getppid() == srun) kill(srun, avoids_sigterm ? SIGPIPE : SIGTERM);
  };
  io::Loop loop;
  std::optional<std::string> failure;
  loop.on_error = [&](const char* what) {
    failure = what;
    loop.stop();
  };
  Server server(loop, Fd(hub_listener_fd), contact, Settings::from(Environment::current()),
                {STDERR_FILENO, set_exit_code, kill_step});
  // A turn of the loop later, so that what has already arrived is heard.
  io::Event leave(loop, [&] { loop.stop(); });
  io::Event srun_ends(loop, hub_control_fd, EV_READ, [&] { leave.start_in({}); });
  srun_ends.start();
  loop.run();
  if (failure) throw std::runtime_error("the step's hub failed: " + *failure);
  server.finish();
}

}  // namespace
}  // namespace mpicheck::hub

int main(int argc, char** argv) try {
  mpicheck::hub::serve(argc > 1 && argv[1] == mpicheck::hub_avoids_sigterm);
  return 0;
} catch (const std::exception& error) {
  using namespace mpicheck;
  hub::write_text(STDERR_FILENO, render({Kind::BridgeFailed, Severity::Error, error.what()}));
  return 2;
}
