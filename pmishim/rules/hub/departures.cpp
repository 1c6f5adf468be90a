#include "pmishim/rules/hub/departures.hpp"

#include "pmishim/rules/ending.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Departures::add(int node, const Departure& departure) {
  const int rank = departure.rank;
  const bool of_task = departure.of != Departure::Of::Process;
  const Departed* before = find(rank);
  tasks_ended_ += of_task && (!before || before->departure.of == Departure::Of::Process) ? 1 : 0;
  all_[rank] = {departure, node};
  for (const Protocol protocol : {Protocol::Wire, Protocol::Pmix}) {
    if (protocol == Protocol::Pmix && !departure.blocks_pmix) continue;
    auto& absent = (of_task ? ended_from_ : left_from_).at(static_cast<size_t>(protocol));
    absent.emplace(departure.absent_from, rank);
  }
  const int status = departure.wait_status.value_or(0);
  if (first_failure_ < 0 && status != 0) first_failure_ = rank;
  if (!departure.inside_mpi) return;
  if (first_unfinalized_ < 0) first_unfinalized_ = rank;
  if (first_fault_ < 0 && fault_in(status)) first_fault_ = rank;
}

const Departed* Departures::find(int rank) const {
  const auto found = all_.find(rank);
  return found == all_.end() ? nullptr : &found->second;
}

const Departed* Departures::blocker_of(const Wait& wait) const {
  const auto protocol = static_cast<size_t>(wait.group.protocol);
  const auto& ended = ended_from_.at(protocol);
  if (!ended.empty() && ended.begin()->first <= wait.round) return find(ended.begin()->second);
  // Its task may start another program, but that cannot stand in for the one that the waiting
  // ranks began with.
  const auto left = left_from_.at(protocol).upper_bound(wait.since);
  const bool blocks = left != left_from_[protocol].end() && left->first <= wait.round;
  return blocks ? find(left->second) : nullptr;
}

const Departed& Departures::to_blame(const Departed& blocker) const {
  const Departed* failure = find(first_failure_);
  return failure && blocker.departure.wait_status.value_or(0) == 0 ? *failure : blocker;
}

}  // namespace mpicheck::rules
