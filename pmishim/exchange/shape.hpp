// The tree of a step's nodes. Node 0 is the root, and the others fill each level in turn.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mpicheck::exchange {

struct Shape {
  int nodes = 1;
  int fanout = 16;

  int parent(int node) const { return (node - 1) / fanout; }
  int first_child(int node) const {
    return static_cast<int>(std::min<int64_t>(int64_t{node} * fanout + 1, nodes));
  }
  int child_count(int node) const { return first_child(node + 1) - first_child(node); }

  // The neighbour of `from` on the way to another node.
  int next_hop(int from, int to) const {
    while (to > from && parent(to) != from) to = parent(to);
    return to > from ? to : parent(from);
  }

  // srun sends every entry to every node, so only the top two levels publish their addresses.
  bool publishes(int node) const { return node <= fanout && child_count(node) > 0; }

  // The ancestor that a node calls first, and which passes it on towards its parent.
  int first_contact(int node) const {
    int ancestor = parent(node);
    while (!publishes(ancestor)) ancestor = parent(ancestor);
    return ancestor;
  }
};

}  // namespace mpicheck::exchange
