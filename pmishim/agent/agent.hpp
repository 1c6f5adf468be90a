// The life of a node's agent: inspect, agree with the other nodes if need be, serve, leave.
#pragma once

#include "pmishim/agent/bridge.hpp"
#include "pmishim/agent/inspector.hpp"

namespace mpicheck::agent {

class Agent {
 public:
  Agent(Loop& loop, Fd listener, Fd ledger);

 private:
  void first_ask(const launch::Ask& ask);
  void advance();
  void take_stance();
  void prepare_bridge();
  void apply_roster(const exchange::Roster& roster);
  void leave_ranks_on_slurm();
  void serve();
  void end_ranks(const exchange::Failure& failure);
  void leave();
  void meeting_is_slow();
  void meeting_failed();
  void broke(const char* what);
  std::string who_is_missing();

  Loop& loop_;
  Ranks ranks_;
  Ticket ticket_;
  Environment env_;
  Settings settings_;
  std::optional<Inspector> inspector_;
  std::optional<Team> team_;
  std::optional<Bridge> bridge_;

  std::optional<exchange::NodeEntry> own_;  // once this node has taken its stance
  std::optional<Stance> outcome_;           // once the step has
  std::optional<exchange::Failure> failure_;
  bool committed_ = false;  // the launchers may no longer fall back
  bool held_long_enough_ = false;
  bool spoke_ = false;
  Event advance_, slow_meeting_, meeting_deadline_, hold_limit_, kill_step_, exit_;
};

}  // namespace mpicheck::agent
