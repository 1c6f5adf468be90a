// What has really happened in a simulated step. The model writes it and the oracle reads it; the
// rules never see it.
#pragma once

#include <map>
#include <set>

#include "pmishim/rules/ending.hpp"
#include "tests/simulation/clock.hpp"
#include "tests/unit/draw.hpp"

namespace mpicheck::simulation {

struct RankTruth {
  enum class Is { Absent, Asking, Computing, InCall, Aborting, Hanging, Ended };
  Is is = Is::Absent;
  exchange::Choice server = exchange::Choice::Open;
  Time asked_at = never;
  size_t move = 0;          // the present one
  size_t fenced_up_to = 0;  // one past the last fence that it has entered
  bool has_process = false;
  bool has_called = false;
  bool inside_mpi = false;
  bool left_mpi = false;     // without finalizing
  bool written_off = false;  // by libpmix, which goes on without it
  bool recounted = false;    // libpmix expects it again, though it has gone
  bool faulted = false;      // and its task's status shows it
  bool aborted = false;
  bool started_twice = false;
  bool alone = false;
};

struct NodeTruth {
  enum class Agent { NotYet, Runs, Left, Dead, None };
  Agent agent = Agent::NotYet;
  Time cut_off_since = 0;  // or never, while a connection with the hub works
  Time last_cut = 0;       // how long the one before lasted, without suspensions
  Time last_cut_ended = 0;
  bool unheard = false;                      // it went while it could not tell the hub
  std::map<size_t, std::string> put_before;  // each fence of the script
};

struct Truth {
  Truth(const Scenario& scenario, unsigned seed)
      : plan(scenario),
        clock(plan.suspension),
        draw(~seed),
        ranks(plan.tasks.size()),
        nodes(plan.nodes.size()) {}

  const Scenario& plan;
  Clock clock;
  Draw draw;
  std::vector<RankTruth> ranks;
  std::vector<NodeTruth> nodes;
  bool hub_is_dead = false;
  Messages first_findings;  // which the first task has said itself, and nobody has repeated
  Time first_findings_at = 0;
  bool hub_knows_first_findings = false;
  int ranks_ended = 0;
  bool changed = false;  // a rank has moved since the oracle last looked
  std::optional<Reason> killed_for;
  Messages said;
  std::set<std::string> seen;  // the kinds of things that have happened
  bool verbose = false;

  void log(const std::string& who, const std::string& what) const;
};

// A broken promise.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw Violation(otherwise);
}

inline std::string node_name(int node) {
  return "n" + std::to_string(node);
}

}  // namespace mpicheck::simulation
