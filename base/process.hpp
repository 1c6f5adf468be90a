#pragma once

#include <sys/types.h>

#include "base/environment.hpp"
#include "base/system.hpp"

namespace mpicheck {

// Closes every descriptor from `first` up. Safe between vfork and exec.
void close_from(int first);

// Makes `fds` descriptors 0, 1, 2... and closes the others. A negative one becomes /dev/null.
// Safe between vfork and exec.
void arrange_descriptors(std::initializer_list<int> fds);

struct Captured {
  std::string output;     // stdout and stderr
  bool finished = false;  // it ran and exited, rather than crashing, timing out or flooding
  int exit_code = -1;
};

Captured capture(const Words& command, const Environment& env, int timeout_ms);

}  // namespace mpicheck
