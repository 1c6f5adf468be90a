// Which scenarios must run to their end, told from the plan alone.
#pragma once

#include "tests/simulation/scenario.hpp"

namespace mpicheck::simulation {

// No link to the hub fails or is slow.
bool has_sound_network(const Scenario& plan);

// Every task does its part, and each delay and outage is over in time. Any suspension is allowed.
bool is_healthy(const Scenario& plan);

}  // namespace mpicheck::simulation
