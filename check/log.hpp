// Drafts of a step's line in the site's log.
#pragma once

#include "check/plan.hpp"
#include "launch/logbook.hpp"

namespace mpicheck {

enum class Handling { Ran, Bridged, Refused };

// Each is empty if the site wants no line.
struct Drafter {
  const Facts& facts;
  const Situation& situation;
  const Assessment& assessment;
  const Step& step;

  // As the task starts. Of a program that may never run, it claims nothing.
  Draft at_start(Handling handling) const;
  // For a program that is known to run. `command` is what the check made of the step's command.
  Draft when_seen(Handling handling, const Facts& command) const;
};

}  // namespace mpicheck
