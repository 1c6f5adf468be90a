#pragma once

#include "report/message.hpp"

namespace mpicheck::rules {

// The only reasons for which we end a step.
enum class Reason {
  Refusal,   // before the program starts, or behind a wrapper, at its first PMI call
  Abort,     // in a world of several ranks
  Hopeless,  // a rank waits in a PMI call that can never complete
  Fault,     // a rank died of one inside MPI
};

struct Ending {
  Reason reason;
  int exit_code;
  Messages messages;  // one, unless a refusal has several causes
};

}  // namespace mpicheck::rules
