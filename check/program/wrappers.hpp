// Commands that only run another command: env, nice, numactl and the like.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

struct Unwrapped {
  Words command;  // empty if the wrapper was given none
  Edits edits;
  std::vector<std::pair<size_t, size_t>>
      spans;  // of each edit: its first word, and one past its last
};

// Nothing if `command` is no known wrapper, or has an option that is not understood.
std::optional<Unwrapped> unwrap(const Words& command);

// The command, changed so that its first `depth` wrappers let `edits` through to the program. Empty
// if they do so already.
Words letting_through(const Words& command, size_t depth, const Edits& edits);

// Whether the words hold `env -i`, in any of its spellings.
bool clears_environment(const Words& command);

// mpirun, its daemons and others that serve PMI themselves.
bool is_mpi_launcher(std::string_view path);

}  // namespace mpicheck
