#pragma once

#include "base/environment.hpp"
#include "launch/spawn.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::launcher {

// The task as Slurm would have started it without us.
struct Task {
  Ticket ticket;
  Words command;
  Environment env;
  std::string error_prefix;
  std::optional<Birth> birth;

  static Task recover(int argc, char** argv);

  // On failure, reports and exits as slurmstepd does.
  [[noreturn]] void exec() const;
};

}  // namespace mpicheck::launcher
