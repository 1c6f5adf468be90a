#pragma once

#include "launch/step.hpp"
#include "launch/ticket.hpp"
#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

// What a node knows from its first task. Tasks are counted within the node, ranks within the step.
struct Setup {
  Step step;
  Reach reach = Reach::None;
  bool mixed = false;          // ranks may run different programs
  bool terminal = false;       // --pty
  bool gets_statuses = false;  // slurmstepd tells how each task ended
  exchange::Join join;
  std::optional<Birth> birth;  // of a spawned step

  bool one_node() const { return step.layout.nodes() == 1; }
};

}  // namespace mpicheck::rules
