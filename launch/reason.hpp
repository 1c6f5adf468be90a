#pragma once

#include <cstdint>

namespace mpicheck {

// The only reasons for which we end a step.
enum class Reason : uint8_t {
  Refusal,   // before the program starts, or behind a wrapper, at its first PMI call
  Abort,     // in a world of several ranks
  Hopeless,  // a rank waits in a PMI call that can never complete
  Fault,     // a rank died of one inside MPI
};

}  // namespace mpicheck
