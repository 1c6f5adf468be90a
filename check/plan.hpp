// From a verdict and a mode to what is done about one task. No I/O.
#pragma once

#include "check/assessment.hpp"
#include "launch/ticket.hpp"

namespace mpicheck {

// In order of precedence: among a step's tasks, the last one listed wins.
enum class Stance : uint8_t { Leave, Bridge, Refuse };

// What a task needs from the agent if its step is bridged.
struct Offer {
  bool wire = false;
  bool pmix = false;
  bool by_port = false;  // PMI_PORT rather than PMI_FD, which wrappers may close
  bool open_mpi = false;
  bool pmix_shared_store = false;  // its PMIx client is known to read one, and there is room
  bool may_call_srun = false;  // with Slurm's libpmi, on the barrier that the agents meet through
  Edits edits;
};

struct Plan {
  Stance stance = Stance::Leave;
  bool must_bridge = false;  // it is known not to work otherwise
  Edits cures;               // if the step stays on Slurm's server
  Offer offer;               // if it is bridged, perhaps for another task's sake
  Words report;              // one message for each finding
  int exit_code = 1;         // of a refusal
};

// `can_bridge` is false if the nodes have no way to meet.
Plan make_plan(const Facts& facts, const Assessment& assessment, const Situation& situation,
               const Ticket& ticket, bool can_bridge);

}  // namespace mpicheck
