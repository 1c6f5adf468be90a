// The agents of a step, acting together: they meet, gather, pass letters and agree on one failure.
#pragma once

#include "pmishim/agent/mesh/mesh.hpp"
#include "pmishim/agent/mesh/slurm_service.hpp"
#include "pmishim/agent/settings.hpp"
#include "pmishim/exchange/roster.hpp"

namespace mpicheck::agent {

class Team : exchange::AllGather::Port {
 public:
  // `env` is a task's, and `libpmi` the path of Slurm's.
  Team(Loop& loop, const Step& step, const Settings& settings, const Environment& env,
       std::string libpmi);

  std::function<void(const exchange::Chunk&)> on_gathered;
  std::function<void(const exchange::Letter&)> on_letter;
  std::function<bool(const exchange::Departure&)> on_departure;  // true to pass it on
  std::function<void(const exchange::RollCall&)> on_roll_call;
  std::function<void(const exchange::Failure&)> on_failure;  // at most once
  Callback on_change;  // the roster has come, or a link has closed

  // Finds the other nodes, and then gathers the roster.
  void meet(const exchange::NodeEntry& own);
  const exchange::Roster* roster() const { return roster_ ? &*roster_ : nullptr; }
  std::string missing_node() const;  // while there is no roster
  std::string name_of(int node) const;

  exchange::AllGather& gather() { return gather_; }
  void post(int to, exchange::Subject subject, uint32_t id, std::string bytes);
  void announce(const exchange::Departure& departure) { receive_departure(-1, departure); }
  void announce(const exchange::RollCall& call) { receive_roll_call(call); }

  // Ends the step with this cause, unless another comes first.
  void fail(int exit_code, std::string text, bool cut_off = false);
  bool failing() const { return failing_; }
  // Accepts a failure that every node has worked out for itself, or that no other can hear.
  void settle(const exchange::Failure& failure);

  bool needed_by_children() const { return mesh_.has_children(); }
  void leave() { mesh_.leave(); }
  bool has_links() const { return mesh_.has_links(); }

 private:
  void send_up(const exchange::Chunk& chunk) override { mesh_.send(mesh_.parent(), chunk); }
  void send_down(const exchange::Chunk& chunk) override;
  void deliver(const exchange::Chunk& chunk) override;

  void receive(int from, exchange::Message& message);
  void receive_departure(int from, const exchange::Departure& departure);
  void receive_roll_call(const exchange::RollCall& call);
  void route(exchange::Letter letter);
  void escalate(exchange::Failure failure);
  void lose(int neighbour, int error);

  Loop& loop_;
  const Step& step_;
  const Environment& env_;
  std::string libpmi_;
  exchange::Shape shape_;
  Mesh mesh_;
  exchange::AllGather gather_;
  Fd listener_;
  std::optional<Meeting> meeting_;
  bool met_ = false;
  std::string roster_entries_;
  std::optional<exchange::Roster> roster_;
  bool failing_ = false;
  bool settled_ = false;
  exchange::Failure pending_;
  Event unanswered_;
  Callback report_loss_;
  Event loss_grace_;
};

// "mpi-check: error: CAUSE; ending the step. [ID]"
std::string fatal_message(std::string_view cause, std::string_view id);
std::string ranks_on_node(const std::vector<int>& ranks, std::string_view node);
std::string waiting_message(const Settings& settings, std::string_view for_whom);

}  // namespace mpicheck::agent
