// The tree down which large results flow. The hub feeds the first `fanout` nodes, and each node
// feeds up to `fanout` later ones.
#pragma once

#include <cstdint>
#include <optional>

namespace mpicheck::exchange {

struct Shape {
  int nodes = 1;
  int fanout = 16;

  std::optional<int> parent(int node) const {
    return node < fanout ? std::nullopt : std::optional(node / fanout - 1);
  }
  bool has_children(int node) const { return (int64_t{node} + 1) * fanout < nodes; }
};

}  // namespace mpicheck::exchange
