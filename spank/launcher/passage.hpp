// Leads the bridge into a container that the task's command starts.
#pragma once

#include "launch/conversation.hpp"
#include "spank/launcher/task.hpp"

namespace mpicheck::launcher {

// Adds to the edits of a bridged task, and for Charliecloud perhaps to its command.
void open_passage(launch::Start& start, Task& task);

}  // namespace mpicheck::launcher
