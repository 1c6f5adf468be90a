// The first all-gather of a step: every node's ranks, and what its check concluded.
#pragma once

#include "check/plan.hpp"

namespace mpicheck::exchange {

struct NodeEntry {
  int node = 0;
  std::string name;
  std::vector<int> ranks;
  std::vector<int> apps;  // for each rank, Ticket::app; empty if all are 0
  Stance stance = Stance::Leave;
  int exit_code = 1;  // of a refusal
  Words reports;
  auto fields() { return std::tie(node, name, ranks, apps, stance, exit_code, reports); }
};

struct Roster {
  std::vector<NodeEntry> nodes;  // in order, with distinct names
  std::vector<int> node_of_rank;
  std::vector<int> appnum_of_rank;
  Stance stance = Stance::Leave;
  int exit_code = 1;

  // Throws unless the entries place each of the step's ranks once.
  static Roster from(std::string_view entries, int node_count, int rank_count);

  int size() const { return static_cast<int>(node_of_rank.size()); }
  // Each distinct message once, with its nodes if not all have it.
  std::string report() const;
};

}  // namespace mpicheck::exchange
