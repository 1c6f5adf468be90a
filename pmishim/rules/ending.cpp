#include "pmishim/rules/ending.hpp"

#include <sys/wait.h>

#include <array>
#include <csignal>

namespace mpicheck::rules {

int signal_in(int wait_status) {
  return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
}

std::optional<int> fault_in(int wait_status) {
  const int signal = signal_in(wait_status);
  constexpr std::array faults = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGKILL};
  return has(faults, signal) ? std::optional(signal) : std::nullopt;
}

int exit_code_for(const exchange::Departure& departure) {
  const int status = departure.wait_status.value_or(0);
  if (status == 0) return 1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// srun shows only the low byte, and an abort must not look like success by accident.
int exit_code_for(const exchange::Abort& abort) {
  return abort.code % 256 == 0 && abort.code != 0 ? 1 : abort.code & 0xff;
}

}  // namespace mpicheck::rules
