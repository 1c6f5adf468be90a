#include "pmishim/exchange/roster.hpp"

#include <set>
#include <stdexcept>

namespace mpicheck::exchange {
namespace {

void require(bool condition) {
  if (!condition) throw std::runtime_error("the nodes disagree about the step's ranks");
}

// Numbers the programs from 0, in the order of their lines or components.
void number_apps(std::vector<int>& apps) {
  const std::set<int> distinct(apps.begin(), apps.end());
  const std::vector<int> order(distinct.begin(), distinct.end());
  for (int& app : apps) {
    app = static_cast<int>(std::lower_bound(order.begin(), order.end(), app) - order.begin());
  }
}

}  // namespace

std::vector<RankRun> runs_of(const std::vector<int>& ranks) {
  std::vector<RankRun> runs;
  for (const int rank : ranks) {
    RankRun* run = runs.empty() ? nullptr : &runs.back();
    if (run && run->count == 1) run->stride = rank - run->first;
    if (run && rank == run->first + run->count * run->stride) {
      ++run->count;
    } else {
      runs.push_back({rank, 1, 1});
    }
  }
  return runs;
}

Roster Roster::from(const std::vector<Seat>& seats, int rank_count) {
  Roster roster;
  roster.node_of_rank.assign(rank_count, -1);
  roster.appnum_of_rank.assign(rank_count, 0);
  std::set<std::string> names;
  for (const Seat& seat : seats) {
    const auto number = static_cast<int>(roster.nodes.size());
    Node& node = roster.nodes.emplace_back(Node{seat.name, {}});
    // Two components of a heterogeneous job can share a host, each with an agent of its own.
    if (!names.insert(seat.name).second) node.name += "-part" + std::to_string(number);
    for (const RankRun& run : seat.runs) {
      for (int64_t index = 0; index < run.count; ++index) {
        const int64_t rank = run.first + index * run.stride;
        require(rank >= 0 && rank < rank_count && roster.node_of_rank[rank] < 0);
        roster.node_of_rank[rank] = number;
        const size_t local = node.ranks.size();
        if (local < seat.apps.size()) roster.appnum_of_rank[rank] = seat.apps[local];
        node.ranks.push_back(static_cast<int>(rank));
      }
    }
  }
  require(!has(roster.node_of_rank, -1));
  number_apps(roster.appnum_of_rank);
  return roster;
}

std::vector<int> Roster::nodes_of(const std::vector<int>& ranks) const {
  std::set<int> found;
  for (const int rank : ranks) found.insert(node_of_rank.at(rank));
  return {found.begin(), found.end()};
}

}  // namespace mpicheck::exchange
