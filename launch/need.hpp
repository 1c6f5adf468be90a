#pragma once

#include <cstdint>

namespace mpicheck {

// Which PMI server a task needs. Among a node's tasks, the last one listed counts.
enum class Need : uint8_t {
  Nothing,  // it uses no PMI, or nothing may be changed: it starts at once
  Any,      // it might use PMI; it stays on Slurm's server unless other tasks are bridged
  Unknown,  // its libraries could not be read, so it follows the tasks that could tell
  Slurm,    // it works on Slurm's server, and on the bridge if other tasks need that
  Either,   // the bridge is better, but plain Slurm may well run it
  Bridge,   // it is known not to work on Slurm's server
  Refusal,  // it must not start
};

}  // namespace mpicheck
