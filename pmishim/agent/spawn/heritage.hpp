// What spawned programs inherit from the process that spawns them.
#pragma once

#include <sys/resource.h>

#include <array>

#include "base/environment.hpp"

namespace mpicheck::agent {

struct Heritage {
  Environment env;  // as the process was started, so with what a script has loaded for it
  std::string folder;
  std::string umask;
  std::array<rlimit, RLIM_NLIMITS> limits{};

  // Throws if the process cannot be read, or is in a container.
  static Heritage of(pid_t process);

  // For srun, which hands it on. That leaves out the bridge, and all that describes this step.
  // What leads to the job is taken from the step's own variables, since a script may remove it.
  Environment for_srun(const Environment& step_env) const;
  // Those that srun must not see, or would change, and that programs size their work by.
  Words past_srun() const;
  // Safe between vfork and exec.
  void adopt_limits() const;
};

}  // namespace mpicheck::agent
