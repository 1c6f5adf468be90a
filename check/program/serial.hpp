// The launcher's short cut, which spares a serial step the agent.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

// Looking behind a command reads scripts and modules, so only a node's first task does it.
enum class Look { AtCommand, Behind };

// True if the agent could only answer "change nothing". Unless the user `asked` for the check, that
// includes scripts and shells with no MPI program in sight.
bool plainly_serial(const Words& command, const Environment& env, bool asked, Look look);

}  // namespace mpicheck
