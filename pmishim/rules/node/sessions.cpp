#include "pmishim/rules/node/sessions.hpp"

namespace mpicheck::rules {

using namespace exchange;

namespace {

size_t slot(Protocol protocol) {
  return static_cast<size_t>(protocol);
}

}  // namespace

Sessions::Sessions(const std::vector<int>& ranks) {
  for (const int rank : ranks) ranks_[rank];
}

void Sessions::call(ProcessId id, Protocol protocol, int rank) {
  processes_.try_emplace(id, Process{protocol, rank});
}

Round Sessions::since(ProcessId id) const {
  const Process& process = processes_.at(id);
  return process.inside ? process.since.value_or(round_) : round_;
}

bool Sessions::is_second(ProcessId id) const {
  return any(ranks_.at(rank_of(id)).inside, [&](const std::optional<ProcessId>& first) {
    return first && *first != id && (since(*first) < round_ || !is_blocked(processes_.at(*first)));
  });
}

Sessions::Entry Sessions::join(ProcessId id) {
  Process& process = processes_.at(id);
  if (process.inside) return Entry::Admitted;
  Rank& rank = ranks_.at(process.rank);
  auto& holder = rank.inside.at(slot(process.protocol));
  if (is_second(id)) return Entry::Second;
  if (holder) return Entry::Clash;
  holder = id;
  rank.last_exit = Exit::None;
  process.inside = true;
  process.since = round_;
  return Entry::Admitted;
}

void Sessions::leave(Process& process, Exit exit) {
  if (!std::exchange(process.inside, false)) return;
  Rank& rank = ranks_.at(process.rank);
  rank.inside.at(slot(process.protocol)).reset();
  rank.last_exit = exit;
}

void Sessions::finalize(ProcessId id) {
  leave(processes_.at(id), since(id) == round_ ? Exit::FinalizedWithoutFence : Exit::Finalized);
}

void Sessions::await_neighbour(ProcessId id, bool waiting) {
  processes_.at(id).awaits_neighbour = waiting;
}

std::optional<int> Sessions::hang_up(ProcessId id) {
  auto entry = processes_.extract(id);
  if (!entry || !entry.mapped().inside) return std::nullopt;
  leave(entry.mapped(), Exit::Unfinalized);
  return entry.mapped().rank;
}

void Sessions::end_task(int rank) {
  ranks_.at(rank).ended = true;
}

bool Sessions::has_gone(int number) const {
  const Rank& rank = ranks_.at(number);
  return (rank.ended || rank.last_exit == Exit::Unfinalized) && !rank.inside[0] && !rank.inside[1];
}

bool Sessions::arrive(ProcessId id) {
  Process& process = processes_.at(id);
  process.in_fence = true;
  // A process that died in the fence has already been counted for its rank.
  return !std::exchange(ranks_.at(process.rank).in_fence, true) && ++arrived_ == ranks_.size();
}

void Sessions::enter_fence(const Group& group) {
  if (group.is_world()) {
    entered_ = group.protocol;
  } else {
    partial_fences_.insert(group);
  }
}

void Sessions::leave_fence(const Group& group) {
  partial_fences_.erase(group);
  if (!group.is_world()) return;
  ++round_;
  entered_.reset();
  if (group.protocol != Protocol::Wire) return;
  arrived_ = 0;
  for (auto& [number, rank] : ranks_) rank.in_fence = false;
  for (auto& [id, process] : processes_) process.in_fence = false;
}

bool Sessions::earlier_pmix_program_remains() const {
  return any(processes_, [this](const auto& entry) {
    return entry.second.protocol == Protocol::Pmix && entry.second.since.value_or(round_) < round_;
  });
}

// libpmix keeps its fence among a node's ranks to itself. But every MPI fences as it starts, so a
// PMIx client counts as blocked until its first fence is over.
bool Sessions::is_blocked(const Process& process) const {
  if (process.protocol == Protocol::Wire) return process.in_fence || process.awaits_neighbour;
  return process.inside &&
         (entered_ == Protocol::Pmix || !partial_fences_.empty() ||
          (process.since == round_ && !ranks_.at(process.rank).inside[slot(Protocol::Wire)]));
}

std::optional<Wait> Sessions::wait() const {
  Wait wait{Wait::For::Neighbours, {}, round_, round_};
  bool in_wire_fence = false;
  for (const auto& [id, process] : processes_) {
    if (!is_blocked(process)) continue;
    int& example = process.protocol == Protocol::Wire ? wait.wire_rank : wait.pmix_rank;
    if (example < 0) example = process.rank;
    wait.since = std::min(wait.since, since(id));
    in_wire_fence |= process.in_fence;
  }
  if (wait.wire_rank < 0 && wait.pmix_rank < 0) return std::nullopt;
  wait.group.protocol = wait.wire_rank >= 0 ? Protocol::Wire : Protocol::Pmix;
  if (in_wire_fence) {
    wait.what = Wait::For::Fence;
    for (const auto& [number, rank] : ranks_) {
      if (!rank.in_fence) wait.late.push_back(number);
    }
  } else if (entered_ == Protocol::Pmix || !partial_fences_.empty()) {
    wait.what = Wait::For::Fence;
    wait.group = entered_ ? Group{Protocol::Pmix, {}} : *partial_fences_.begin();
  } else if (wait.at_start()) {
    describe_neighbours(wait);
  } else {
    return std::nullopt;
  }
  return wait;
}

void Sessions::describe_neighbours(Wait& wait) const {
  for (const auto& [number, rank] : ranks_) {
    // A neighbour that got by without a fence shows that this program needs none.
    if (rank.inside.at(slot(wait.group.protocol)) ||
        rank.last_exit == Exit::FinalizedWithoutFence) {
      continue;
    }
    wait.late.push_back(number);
    if (rank.ended && wait.ended_neighbour < 0) wait.ended_neighbour = number;
  }
}

Departure Sessions::departure(int number) const {
  const Rank& rank = ranks_.at(number);
  Departure departure{number, rank.ended ? Departure::Of::Task : Departure::Of::Process};
  departure.inside_mpi = rank.last_exit == Exit::Unfinalized;
  departure.absent_from = round_ + (rank.in_fence || entered_ == Protocol::Pmix ? 1 : 0);
  departure.blocks_pmix = !departure.inside_mpi || !any(ranks_, [](const auto& other) {
    return other.second.inside[slot(Protocol::Pmix)].has_value();
  });
  // A process that its task has left in the background can still do its part.
  if (rank.inside[0] || rank.inside[1]) departure.absent_from = UINT32_MAX;
  return departure;
}

}  // namespace mpicheck::rules
