#pragma once

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

struct Ending {
  Reason reason;
  int exit_code;
  Messages messages;  // one, unless a refusal has several causes
};

// The signal that a wait status shows, or a shell's report of one.
int signal_in(int wait_status);
// That signal, if it is SEGV, BUS, ILL, FPE, ABRT or KILL.
std::optional<int> fault_in(int wait_status);

// For srun. Only an abort with code 0 gives 0.
int exit_code_for(const exchange::Departure& departure);
int exit_code_for(const exchange::Abort& abort);

}  // namespace mpicheck::rules
