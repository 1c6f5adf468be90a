// From a verdict and a mode to what is done about one task. No I/O.
#pragma once

#include "check/assessment.hpp"
#include "check/offer.hpp"
#include "launch/need.hpp"
#include "launch/ticket.hpp"

namespace mpicheck {

struct Plan {
  Need need = Need::Nothing;
  Edits cures;              // if it stays on Slurm's server
  Offer offer;              // if it is bridged, perhaps for another task's sake
  bool calls_srun = false;  // on Slurm's server it is known to use Slurm's libpmi
  Messages on_slurm;        // what to tell if it runs there; for Need::Refusal, the refusal
  Messages on_bridge;       // what to tell if it is bridged
  int exit_code = 1;        // of a refusal

  // For a program that may never start: what waits until a rank calls the bridge. If these
  // messages refuse it, the step ends then.
  Messages on_call;

  // It spawns, or cannot be led to the agent. Another task's Need::Either must not move the step.
  bool worse_on_bridge = false;

  // What to run instead, where a wrapper such as env would undo the edits; else empty.
  Words command_on_slurm;
  Words command_on_bridge;

  auto fields() {
    return std::tie(need, cures, offer, calls_srun, on_slurm, on_bridge, exit_code, on_call,
                    worse_on_bridge, command_on_slurm, command_on_bridge);
  }
};

Plan make_plan(const Facts& facts, const Assessment& assessment, const Situation& situation,
               const Ticket& ticket);

}  // namespace mpicheck
