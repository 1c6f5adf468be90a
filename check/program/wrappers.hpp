// Commands that only run another command: env, nice, numactl and the like.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

struct Unwrapped {
  Words command;  // empty if the wrapper was given none
  Edits edits;
};

// Nothing if `command` is no known wrapper, or has an option that is not understood.
std::optional<Unwrapped> unwrap(const Words& command);

// mpirun, its daemons and others that serve PMI themselves.
bool is_mpi_launcher(std::string_view path);

}  // namespace mpicheck
