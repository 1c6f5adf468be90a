// The variables that lead a program to the agent must not reach the steps and jobs that it starts:
// they would lead those to the wrong server. So the edits leave a note of how to take them back.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

void enter_bridge(Environment& env, const Edits& edits);

// Sets and unsets that take back what enter_bridge added, and keep what has been changed since.
// What it removed belongs to other PMI servers, and stays removed.
Edits edits_to_leave_bridge(Environment env);

}  // namespace mpicheck
