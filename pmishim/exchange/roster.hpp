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

struct Seat {
  std::string name;
  std::vector<RankRun> runs;
  std::vector<int> apps;  // for each rank, Ticket::app; empty if all are 0
  std::string host;       // where its children can call it
  int port = 0;
  bool may_be_shell = false;  // under --pty, with no MPI in sight
  auto fields() { return std::tie(name, runs, apps, host, port, may_be_shell); }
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
  static Roster from(const std::vector<Seat>& seats, int rank_count);
  static Roster of_one(const std::string& node) { return from({Seat{node, {{0, 1, 1}}}}, 1); }

  int size() const { return static_cast<int>(node_of_rank.size()); }
  // In order, each once.
  std::vector<int> nodes_of(const std::vector<int>& ranks) const;
};

}  // namespace mpicheck::exchange
