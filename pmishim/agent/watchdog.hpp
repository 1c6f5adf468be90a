// Ends a step whose ranks wait for one that has ended, and names those that are merely late.
#pragma once

#include <map>

#include "pmishim/agent/mesh/team.hpp"
#include "pmishim/agent/ranks.hpp"

namespace mpicheck::agent {

class Watchdog {
 public:
  Watchdog(Loop& loop, Team& team, Ranks& ranks, const Settings& settings);

  void rank_ended(const Rank& rank);
  void wait_begun();
  void wait_over() { stall_.stop(); }
  void receive(const exchange::Letter& letter);

 private:
  using Progress = exchange::Progress;

  bool note(const exchange::Departure& departure);
  Progress needed() const;
  const exchange::Departure* obstacle() const;
  void give_up();
  void report_stall();
  void call_roll(const Progress& needed);
  void answer(const exchange::RollCall& call);
  void name_the_missing();
  void say_waiting(const std::string& for_whom);

  Team& team_;
  Ranks& ranks_;
  const Step& step_;
  const Settings& settings_;
  // For each measure, the rank that ended farthest behind.
  std::array<std::optional<exchange::Departure>, Progress::MeasureCount> laggards_;
  std::optional<uint32_t> called_in_round_;
  std::map<int, std::vector<int>> answers_;  // each node's missing ranks
  Event grace_, stall_, roll_call_, silent_root_;
};

}  // namespace mpicheck::agent
