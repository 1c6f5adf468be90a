// A step's line in the site's log.
#pragma once

#include "check/assessment.hpp"

namespace mpicheck {

// Empty if the site wants none. `action` is "ran", "bridged" or "refused".
std::string log_line(const Facts& facts, const Situation& situation, const Assessment& assessment,
                     const Step& step, const char* action, const char* under_fix);

// What the site's default of fix would do: "repair", "refuse" or "warn".
const char* treatment_under_fix(const Facts& facts, const Situation& situation,
                                const Assessment& assessment);

void write_to_log(const std::string& line);

}  // namespace mpicheck
