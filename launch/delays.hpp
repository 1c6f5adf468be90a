// Every delay of a launch, with its reason.
#pragma once

#include <chrono>

namespace mpicheck::delay {

using namespace std::chrono_literals;

// The agent and the hub count ticks, not the clock's time. A suspended process gets no ticks, so
// time spent suspended counts toward no deadline.
using Ticks = int;
constexpr auto tick = 200ms;
constexpr Ticks in_ticks(std::chrono::milliseconds time) {
  return static_cast<Ticks>((time + tick - 1ms) / tick);
}

// Before the program starts.

// Nodes start within milliseconds of one another, so this is enough to hear of one that cannot
// bridge. It is also the most that a slow node or a blocked port can cost a job without MPI.
constexpr Ticks short_agreement = in_ticks(400ms);
// An MPI program that does not yet know its server would wait for the other nodes anyway.
constexpr Ticks long_agreement = in_ticks(10s);
// Without the plugin, another user may hold the name of the launchers' socket and not answer.
constexpr auto squatted_name = 30s;
// For a node without an agent to say so.
constexpr auto excuse = 500ms;

// Ending a step.

// Lets ranks that all fail at once end by themselves, with their own messages and codes, and lets
// the SIGKILL of a cancel arrive before we blame anyone.
constexpr Ticks grace = in_ticks(600ms);
// A checkpoint or the last output is usually over by then. After it, the rank that left is named.
constexpr Ticks left_alone = in_ticks(10s);
// A node that cannot reach the hub gives it this much more than the timeout, so that the hub
// speaks first if it can. The first node then speaks before the others.
constexpr Ticks hub_first = in_ticks(3s);
constexpr Ticks first_node_first = in_ticks(1s);
// A node that refuses and cannot reach the hub leaves it time to refuse too, and to end the step.
constexpr Ticks lone_refusal = short_agreement + 2 * grace;
// Without the plugin, a node whose tasks still run this long after the hub's word ends the step.
constexpr Ticks unfinished_kill = 2 * grace;

// Links.

// How often a waiting node reports. Each report also tests its link.
constexpr Ticks report = in_ticks(1s);
// Shorter than any firewall's memory. The kernel sends these probes, so the agent sleeps on.
constexpr auto idle_probe = 10s;
// A link that is silent for this long is made anew, which loses nothing.
constexpr auto silent_link = 3s;
constexpr Ticks longest_redial = in_ticks(8s);
// A node that gets nothing more from its parent asks the hub instead.
constexpr Ticks stalled_feed = in_ticks(2s);

// Watching.

// The watcher looks after a hundredth of the step's age, within these bounds. So it catches a short
// program in a short step, and costs a long step a few microseconds each second.
constexpr int looks_per_age = 100;
constexpr auto shortest_look = 1ms;
constexpr auto longest_look = 1s;
// However costly a look is, the pause after it is this many times as long.
constexpr int rest_per_look = 10;

// Nodes of 256 threads are reported to take 22 s when all ranks look at once, and far less for one.
constexpr auto hardware_discovery = 30s;

// Names.

// A lookup that waits is tried again after this part of its age, and at least every tick.
constexpr int lookups_per_age = 10;

// Leaving.

// Slurm runs the task's epilog before it tells how the task ended.
constexpr Ticks exit_status = in_ticks(2s);
// For the last messages to leave, and for libpmix to remove its files.
constexpr auto flush = 300ms;
constexpr auto clean_up = 2s;
// The longest that slurmstepd and srun wait for a process of ours. Normally it is a millisecond.
constexpr auto helper_exit = 1s;

}  // namespace mpicheck::delay
