// What reading tells about a script or a tool that may stand in front of an MPI program.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

struct Front {
  // Whether it runs the command in its arguments.
  enum class Runs { Never, Perhaps, Always };
  Runs runs = Runs::Perhaps;
  std::string separate_work;  // why its tasks may be a farm, as in "uses SLURM_PROCID"
  Edits edits;                // to the environment, before the program starts
  bool hides_edits = false;   // it makes others that matter, and that only running would show
};

}  // namespace mpicheck
