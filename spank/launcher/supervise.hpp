#pragma once

#include "spank/launcher/agent_link.hpp"

namespace mpicheck::launcher {

// Runs the task as a child, tells the agent how it ended, and ends it if the agent says so.
// Slurm ranks any signalled task above every exit code, so only a parent can carry the code of an
// MPI_Abort to srun.
[[noreturn]] void supervise(Task task, AgentLink& agent, launch::Start start);

}  // namespace mpicheck::launcher
