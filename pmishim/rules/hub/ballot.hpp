// Which server the step uses, or whether it is refused, from the nodes' votes.
#pragma once

#include "pmishim/rules/ending.hpp"
#include "pmishim/rules/hub/voice.hpp"

namespace mpicheck::rules {

class Ballot {
 public:
  explicit Ballot(int nodes) : votes_(nodes) {}

  void cast(int node, exchange::Vote vote);
  // The node will cast no more votes. Without an agent, its tasks are on Slurm's server.
  void close(int node, Presence presence);

  // Open until the decision, which then stays.
  exchange::Choice decision() const { return decision_; }
  bool any_started() const;

  // A refusal waits a little, to name all the nodes that share it.
  void tick() { refused_for_ += first_refuser_ ? 1 : 0; }
  std::optional<int> first_refuser() const { return first_refuser_; }
  std::optional<Ending> refusal(const Census& census) const;

 private:
  std::vector<exchange::Vote> votes_;
  size_t complete_ = 0;
  Need most_ = Need::Nothing;
  exchange::Choice decision_ = exchange::Choice::Open;
  std::optional<int> first_refuser_;
  delay::Ticks refused_for_ = 0;
};

}  // namespace mpicheck::rules
