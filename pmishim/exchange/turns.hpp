// When a node that cannot reach the root may report a failure. The first to do so has Slurm kill
// the step, which silences the rest.
#pragma once

#include <algorithm>
#include <chrono>

namespace mpicheck::exchange {

constexpr std::chrono::milliseconds last_turn{900};

// In a small step each node has a turn of its own. In a larger one, the more often 2 divides a
// node's number, the earlier its turn: any run of neighbours then has a single first speaker.
inline std::chrono::milliseconds turn_of(int node, int nodes) {
  constexpr int most_with_own_turn = 6;
  int place = node;
  int places = nodes - 1;
  if (nodes > most_with_own_turn) {
    for (places = 1; (1 << places) < nodes;) ++places;
    place = node == 0 ? 0 : places - __builtin_ctz(node);
  }
  return last_turn * place / std::max(places, 3);
}

}  // namespace mpicheck::exchange
