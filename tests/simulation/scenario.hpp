// What is to happen in one simulated step: its layout, its programs and its troubles.
#pragma once

#include <limits>

#include "launch/ticket.hpp"
#include "pmishim/exchange/messages.hpp"

namespace mpicheck::simulation {

using Time = int;  // milliseconds
constexpr Time never = std::numeric_limits<Time>::max() / 4;

constexpr Time in_time(std::chrono::milliseconds time) {
  return static_cast<Time>(time.count());
}
constexpr Time tick = in_time(delay::tick);

// All ranks follow one script, and skip what is not theirs.
struct Move {
  enum class Kind {
    Init,
    Fence,
    Publish,
    Fetch,  // the data of rank `other`
    Talk,   // in MPI and outside PMI: it never ends if a rank has left without finalizing
    Finalize,
  };
  Kind kind;
  std::vector<int> ranks;  // empty for all
  int other = 0;
  size_t padding = 0;  // of each node's part in a fence

  bool involves(int rank) const { return ranks.empty() || has(ranks, rank); }
};

enum class Mishap {
  None,
  DiesInProlog,
  Killed,  // at any moment
  Aborts,
  Crashes,
  CrashesBehindScript,
  Quits,  // without finalizing
  StartsTwice,
};

struct TaskPlan {
  int node = 0;
  Need need = Need::Nothing;
  bool calls_pmi = false;
  Protocol protocol = Protocol::Wire;
  Time launch = 0;  // when its prolog is over
  Mishap mishap = Mishap::None;
  size_t mishap_before = 0;  // a move
  Time killed_at = never;
  std::optional<size_t> slow_before;  // it computes for longer than the timeout
};

struct Outage {
  enum class Kind { Reset, Blocked, Refused };
  Kind kind;
  Time from;
  Time until;
};

enum class Fate { Lives, HasNoAgent, Dies, AgentKilled, AgentFails };

struct NodePlan {
  std::vector<int> ranks;
  std::vector<Outage> outages;
  Fate fate = Fate::Lives;
  Time fate_at = never;
  Time feed_breaks_at = never;
};

struct Suspension {
  Time from = never;
  Time until = never;
  bool stops_agents = true;  // if not, they see that their tasks are stopped
  bool stops_hub = false;
};

struct Scenario {
  std::vector<NodePlan> nodes;
  std::vector<TaskPlan> tasks;
  std::vector<Move> script;
  Settings settings;
  Reach reach = Reach::Sure;
  bool mixed = false;
  bool terminal = false;
  bool shell = false;  // under --pty, only the first task stays
  bool keeps_going = false;
  bool has_findings = false;
  bool refuses_on_call = false;  // as strict does behind a wrapper
  bool wants_roster = false;
  Time latency = 1;  // at most
  Time epilog = 0;   // at most
  Time hub_dies_at = never;
  Suspension suspension;

  static Scenario from(unsigned seed);

  int node_count() const { return static_cast<int>(nodes.size()); }
  int task_count() const { return static_cast<int>(tasks.size()); }
  Time timeout() const { return settings.timeout_seconds * 1000; }
  // Each MPI process is to be a world of its own.
  bool is_solitary() const { return shell || tasks.size() == 1; }
};

}  // namespace mpicheck::simulation
