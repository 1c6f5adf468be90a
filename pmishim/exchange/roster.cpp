#include "pmishim/exchange/roster.hpp"

#include <set>
#include <stdexcept>

#include "launch/host_list.hpp"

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

bool join_row(Seating::Row& row, const Seat& seat) {
  if (row.name || row.runs.empty() || seat.runs.empty() || row.apps != seat.apps) return false;
  const int64_t shift =
      row.nodes == 1 ? int64_t{seat.runs[0].first} - row.runs[0].first : row.shift;
  const auto follows = [&](const RankRun& first, const RankRun& run) {
    return run.first == first.first + row.nodes * shift && run.count == first.count &&
           run.stride == first.stride;
  };
  if (!std::equal(row.runs.begin(), row.runs.end(), seat.runs.begin(), seat.runs.end(), follows)) {
    return false;
  }
  row.shift = static_cast<int>(shift);
  ++row.nodes;
  return true;
}

void add_node(Roster& roster, std::string name, const Seating::Row& row, int64_t offset) {
  const auto number = static_cast<int>(roster.nodes.size());
  std::vector<int>& ranks = roster.nodes.emplace_back(Roster::Node{std::move(name)}).ranks;
  for (const RankRun& run : row.runs) {
    require(run.count > 0);
    for (int64_t index = 0; index < run.count; ++index) {
      const int64_t rank = offset + run.first + index * run.stride;
      require(rank >= 0 && rank < roster.size() && roster.node_of_rank[rank] < 0);
      roster.node_of_rank[rank] = number;
      if (ranks.size() < row.apps.size()) roster.appnum_of_rank[rank] = row.apps[ranks.size()];
      ranks.push_back(static_cast<int>(rank));
    }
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

Seating Seating::of(const std::vector<Seat>& seats, const std::string& node_list) {
  const Words listed = expand_host_list(node_list);
  Seating seating{node_list};
  for (size_t node = 0; node < seats.size(); ++node) {
    const Seat& seat = seats[node];
    if (node >= listed.size() || listed[node] != seat.name) {
      seating.rows.push_back({seat.name, seat.runs, seat.apps});
    } else if (seating.rows.empty() || !join_row(seating.rows.back(), seat)) {
      seating.rows.push_back({std::nullopt, seat.runs, seat.apps});
    }
  }
  return seating;
}

Roster Roster::from(const Seating& seating, int rank_count) {
  const Words listed = expand_host_list(seating.node_list);
  Roster roster;
  roster.node_of_rank.assign(rank_count, -1);
  roster.appnum_of_rank.assign(rank_count, 0);
  std::set<std::string> names;
  for (const Seating::Row& row : seating.rows) {
    for (int place = 0; place < row.nodes; ++place) {
      const size_t number = roster.nodes.size();
      require(row.name ? place == 0 : number < listed.size());
      std::string name = row.name ? *row.name : listed[number];
      // Two components of a heterogeneous job can share a host, each with an agent of its own.
      if (!names.insert(name).second) name += "-part" + std::to_string(number);
      add_node(roster, std::move(name), row, int64_t{place} * row.shift);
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
