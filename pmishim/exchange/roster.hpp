// Which ranks are on which node. No single node knows; each tells the hub its own.
#pragma once

#include <tuple>

#include "base/text.hpp"

namespace mpicheck::exchange {

// Ranks at equal distances. Block and cyclic layouts need one for each node.
struct RankRun {
  int first = 0;
  int count = 0;
  int stride = 1;
  auto fields() { return std::tie(first, count, stride); }
};
std::vector<RankRun> runs_of(const std::vector<int>& ranks);

// Where a node's children can call it.
struct FeedAddress {
  std::string host;
  int port = 0;
  auto fields() { return std::tie(host, port); }
};

struct Seat {
  std::string name;
  std::vector<RankRun> runs;
  std::vector<int> apps;  // for each rank, Ticket::app; empty if all are 0
  FeedAddress feed;
  bool may_be_shell = false;  // under --pty, with no MPI in sight
  auto fields() { return std::tie(name, runs, apps, feed, may_be_shell); }
};

// What every node needs of all the seats. A usual layout takes a few rows, however many nodes it
// has.
struct Seating {
  // Nodes that follow one another, each with the ranks of the last plus `shift`.
  struct Row {
    std::optional<std::string> name;  // of a single node that the list has otherwise
    std::vector<RankRun> runs;
    std::vector<int> apps;
    int nodes = 1;
    int shift = 0;
    auto fields() { return std::tie(name, runs, apps, nodes, shift); }
  };
  std::string node_list;  // in Slurm's notation
  std::vector<Row> rows;
  auto fields() { return std::tie(node_list, rows); }

  static Seating of(const std::vector<Seat>& seats, const std::string& node_list = "");
};

struct Roster {
  struct Node {
    std::string name;  // distinct
    std::vector<int> ranks;
  };
  std::vector<Node> nodes;
  std::vector<int> node_of_rank;
  std::vector<int> appnum_of_rank;

  // Throws unless the seats place each of the step's ranks once.
  static Roster from(const Seating& seating, int rank_count);
  static Roster of_one(const std::string& node) { return {{{node, {0}}}, {0}, {0}}; }

  int size() const { return static_cast<int>(node_of_rank.size()); }
  // In order, each once.
  std::vector<int> nodes_of(const std::vector<int>& ranks) const;
};

}  // namespace mpicheck::exchange
