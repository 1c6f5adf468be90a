#include "pmishim/rules/hub/watch.hpp"

#include "launch/host_list.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

// A report is out of date if its answer is on the way, or if the node has fallen silent.
bool Watch::is_current(int node, const Waiter& waiter) const {
  const Wait& wait = waiter.wait;
  if (census_.nodes[node].is_out() || waiter.silent_for > delay::report + 2) return false;
  if (wait.what == Wait::For::Roster) return !census_.roster;
  if (!wait.group.is_world()) return collectives_.has_arrived(node, wait.group);
  return wait.round >= collectives_.round();
}

bool Watch::awaits(const Wait& wait, int node) const {
  const NodeRecord& record = census_.nodes[node];
  // Under --pty, the roster also waits to hear whether the node's tasks call PMI or end.
  const bool cannot_tell =
      record.is_unreachable() || (record.is_out() && record.presence != Presence::TasksEnded);
  switch (wait.what) {
    case Wait::For::Roster:
      return !record.seat || (census_.may_be_shell && cannot_tell);
    case Wait::For::Fence:
      return collectives_.awaits(node, wait.group);
    case Wait::For::Reply:
      return node == wait.node && !record.is_out();
    default:
      return false;
  }
}

bool Watch::others_run() const {
  return departures_.tasks_ended() < static_cast<size_t>(census_.tasks) &&
         any(census_.nodes, [](const NodeRecord& node) {
           return !node.is_out() && node.contact != NodeRecord::Contact::Closed;
         });
}

std::optional<Ending> Watch::fault() const {
  const Departed* dead = departures_.first_fault();
  if (!dead || census_.join.keeps_going || !others_run()) return std::nullopt;
  return Ending{Reason::Fault,
                exit_code_for(dead->departure),
                {wording::died_inside_mpi(dead->departure, census_.nodes[dead->node].name)}};
}

// In a fence of some ranks. libpmix goes on without a lost one only if its node has another member.
const Departed* Watch::absent_member(const Wait& wait) const {
  const auto is_absent = [&](int rank) {
    const Departed* gone = departures_.find(rank);
    return gone && gone->departure.absent_from != UINT32_MAX &&
           (gone->departure.of != Departure::Of::Process ||
            gone->departure.absent_from > wait.since);
  };
  for (const int rank : wait.group.members) {
    const Departed* gone = departures_.find(rank);
    if (!is_absent(rank) || !census_.roster || !awaits(wait, gone->node)) continue;
    const auto stands_in = [&](int other) {
      return census_.roster->node_of_rank.at(other) == gone->node && !is_absent(other);
    };
    if (gone->departure.blocks_pmix || !any(wait.group.members, stands_in)) return gone;
  }
  return nullptr;
}

std::optional<Ending> Watch::hopeless(const Wait& wait) const {
  const Departed* gone = wait.what != Wait::For::Fence ? departures_.find(wait.ended_neighbour)
                         : wait.group.is_world()       ? departures_.blocker_of(wait)
                                                       : absent_member(wait);
  if (gone) {
    const auto& [departure, node] = departures_.to_blame(*gone);
    return Ending{Reason::Hopeless,
                  exit_code_for(departure),
                  {wording::awaited_rank_is_gone(departure, census_.nodes[node].name)}};
  }
  for (int node = 0; node < census_.size(); ++node) {
    const NodeRecord& record = census_.nodes[node];
    if (!record.is_out() || !awaits(wait, node)) continue;
    return Ending{Reason::Hopeless,
                  1,
                  {wording::awaited_node_is_out(record.name, record.presence, record.cause)}};
  }
  return std::nullopt;
}

std::optional<Ending> Watch::mixed_flavors() const {
  std::optional<wording::Place> wire;
  std::optional<wording::Place> pmix;
  for (const auto& [node, waiter] : waiters_) {
    if (!is_current(node, waiter) || !waiter.wait.at_start()) continue;
    const std::string& name = census_.nodes[node].name;
    if (!wire && waiter.wait.wire_rank >= 0) wire = {waiter.wait.wire_rank, name};
    if (!pmix && waiter.wait.pmix_rank >= 0) pmix = {waiter.wait.pmix_rank, name};
  }
  if (!wire || !pmix || wire->rank == pmix->rank) return std::nullopt;
  return Ending{Reason::Hopeless, 1, {wording::mixed_flavors(*wire, *pmix)}};
}

std::optional<Ending> Watch::cause_to_end() const {
  if (auto ending = fault()) return ending;
  const Wait* judged = nullptr;
  for (const auto& [node, waiter] : waiters_) {
    const Wait& wait = waiter.wait;
    // Its ranks' calls have lost their server. If no node is left, Slurm has killed the step.
    const NodeRecord& record = census_.nodes[node];
    if (record.presence == Presence::AgentDied && others_run()) {
      return Ending{
          Reason::Hopeless, 1, {wording::awaited_node_is_out(record.name, record.presence, "")}};
    }
    // Thousands of nodes mostly wait for the same thing.
    const auto key = [](const Wait& one) {
      return std::tie(one.what, one.group.protocol, one.group.members, one.round, one.since,
                      one.node, one.ended_neighbour);
    };
    if (!is_current(node, waiter) || (judged && key(*judged) == key(wait))) continue;
    if (auto ending = hopeless(wait)) return ending;
    judged = &wait;
  }
  return mixed_flavors();
}

Watch::Verdict Watch::tick() {
  for (auto& [node, waiter] : waiters_) ++waiter.silent_for;
  for (auto& [node, absence] : absent_for_) ++absence.by_hub;
  auto ending = cause_to_end();
  doomed_for_ = ending ? doomed_for_ + 1 : 0;
  if (doomed_for_ >= delay::grace) return {std::move(ending), {}};
  return {{}, ending ? std::nullopt : name_the_leaver()};
}

std::optional<Message> Watch::name_the_leaver() {
  const Departed* gone = departures_.first_unfinalized();
  if (!gone || ++left_for_ != delay::left_alone || !others_run() ||
      departures_.ranks_gone() == static_cast<size_t>(census_.tasks)) {
    return std::nullopt;
  }
  return wording::left_mpi(gone->departure, census_.nodes[gone->node].name);
}

// The hub may run on while the nodes are suspended, so its own clock would not do. The first of
// the waiting nodes keeps the time.
Watch::Verdict Watch::hear(int node, const Status& status) {
  if (!status.wait) {
    waiters_.erase(node);
    return {};
  }
  Waiter& waiter = waiters_[node];
  const delay::Ticks passed = std::clamp(status.waited - waiter.waited, 0, delay::report);
  waiter = {*status.wait, status.waited, 0};
  const auto keeper = std::find_if(waiters_.begin(), waiters_.end(), [this](const auto& entry) {
    return is_current(entry.first, entry.second) && entry.second.wait.what != Wait::For::Neighbours;
  });
  Verdict verdict;
  if (keeper != waiters_.end() && keeper->first == node) {
    if (status.waited <= passed) absent_for_.clear();
    verdict.ending = count_absence(waiter.wait, std::exchange(keeper_, node) == node ? passed : 0);
  }
  if (is_current(node, waiter) && status.waited >= census_.join.settings.notice_after() &&
      named_in_ != waiter.wait.round && (keeper == waiters_.end() || keeper->first == node)) {
    verdict.notice = name_the_late(waiter.wait);
    if (verdict.notice) named_in_ = waiter.wait.round;
  }
  return verdict;
}

std::optional<Ending> Watch::count_absence(const Wait& wait, delay::Ticks passed) {
  // Waits for the roster or the world are all alike. The others may each be for another node.
  std::vector<const Wait*> waits = {&wait};
  for (const auto& [node, waiter] : waiters_) {
    const bool differs = waiter.wait.what == Wait::For::Reply || !waiter.wait.group.is_world();
    if (differs && is_current(node, waiter)) waits.push_back(&waiter.wait);
  }
  std::vector<int> lost;
  for (int node = 0; node < census_.size(); ++node) {
    const auto is_for_node = [&](const Wait* one) { return awaits(*one, node); };
    if (!census_.nodes[node].is_unreachable() || !any(waits, is_for_node)) {
      absent_for_.erase(node);
    } else if (const auto [entry, is_new] = absent_for_.try_emplace(node); !is_new) {
      auto& [by_nodes, by_hub] = entry->second;
      by_nodes += passed;
      if (std::min(by_nodes, by_hub) >= census_.join.settings.timeout()) lost.push_back(node);
    }
  }
  if (lost.empty()) return std::nullopt;
  return Ending{Reason::Hopeless, 1, {wording::nodes_lost(names_of(lost), census_.join.settings)}};
}

// After the start, ranks may wait for hours in MPI_Finalize for one that writes the results.
std::optional<Message> Watch::name_the_late(const Wait& wait) const {
  std::vector<int> unreachable;
  std::vector<wording::Ranks> late;
  for (int node = 0; node < census_.size(); ++node) {
    const NodeRecord& record = census_.nodes[node];
    const auto waiter = waiters_.find(node);
    if (record.is_unreachable() && awaits(wait, node)) {
      unreachable.push_back(node);
    } else if (!wait.at_start() || wait.what == Wait::For::Reply) {
      continue;
    } else if (waiter != waiters_.end() && wait.what != Wait::For::Roster) {
      if (!waiter->second.wait.late.empty()) {
        late.push_back({waiter->second.wait.late, record.name});
      }
    } else if (awaits(wait, node)) {
      late.push_back(
          {census_.roster ? census_.roster->nodes[node].ranks : std::vector<int>(), record.name});
    }
  }
  const bool for_shell = wait.what == Wait::For::Roster && census_.may_be_shell;
  if (unreachable.empty() && late.empty() && !for_shell) return std::nullopt;
  return wording::still_waiting(names_of(unreachable), late, census_.join.settings);
}

// A node that has never called is one of those in the step's list that no caller has claimed.
Words Watch::names_of(const std::vector<int>& nodes) const {
  Words names;
  size_t unknown = 0;
  for (const int node : nodes) {
    const std::string& name = census_.nodes[node].name;
    name.empty() ? void(++unknown) : names.push_back(name);
  }
  if (unknown == 0) return names;
  const Words listed = expand_host_list(census_.join.node_list);
  std::multiset<std::string> unclaimed(listed.begin(), listed.end());
  for (const NodeRecord& node : census_.nodes) unclaimed.extract(node.name);
  names.insert(names.end(), unclaimed.begin(), unclaimed.end());
  if (unclaimed.empty()) names.push_back("in " + census_.join.node_list);
  return names;
}

}  // namespace mpicheck::rules
