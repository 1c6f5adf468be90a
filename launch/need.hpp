#pragma once

#include <array>
#include <cstddef>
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

inline const char* describe(Need need) {
  constexpr std::array texts = {
      "no server",      "whichever server the step uses",     "the other nodes' word",
      "Slurm's server", "the bridge if all nodes can run it", "the bridge",
      "to be refused"};
  return texts.at(static_cast<size_t>(need));
}

}  // namespace mpicheck
