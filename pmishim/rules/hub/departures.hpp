// The ranks that have ended or left MPI, and which waits they make hopeless.
#pragma once

#include <array>
#include <map>

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

struct Departed {
  exchange::Departure departure;
  int node = 0;
};

class Departures {
 public:
  void add(int node, const exchange::Departure& departure);

  const Departed* find(int rank) const;
  size_t tasks_ended() const { return tasks_ended_; }
  bool all_ended_well(size_t tasks) const { return tasks_ended_ == tasks && first_failure_ < 0; }
  size_t ranks_gone() const { return all_.size(); }

  // The first to die of a fault inside MPI, and the first to leave MPI without finalizing.
  const Departed* first_fault() const { return find(first_fault_); }
  const Departed* first_unfinalized() const { return find(first_unfinalized_); }

  // A rank without which a fence of the world cannot end.
  const Departed* blocker_of(const exchange::Wait& wait) const;

  // Where several have gone, one that failed is the likeliest cause of the rest.
  const Departed& to_blame(const Departed& blocker) const;

 private:
  std::map<int, Departed> all_;
  size_t tasks_ended_ = 0;
  // For each protocol, one rank for each fence from which some are absent.
  std::array<std::map<exchange::Round, int>, 2> ended_from_, left_from_;
  int first_fault_ = -1;
  int first_unfinalized_ = -1;
  int first_failure_ = -1;
};

}  // namespace mpicheck::rules
