// Fences, each kept under its group. The hub hears from every node and releases every node, so no
// node depends on another. Only the bulk of a large result goes down the tree instead.
#pragma once

#include <map>
#include <set>

#include "pmishim/rules/hub/census.hpp"

namespace mpicheck::rules {

class Collectives {
 public:
  explicit Collectives(Census& census) : census_(census) {}

  void contribute(int node, exchange::Contribution contribution);
  void set_feed(int node, const exchange::Feed& feed);

  exchange::Round round() const { return round_; }
  bool has_arrived(int node, const exchange::Group& group) const;
  // Whether the fence cannot end without the node.
  bool awaits(int node, const exchange::Group& group) const;

 private:
  struct Fence {
    std::set<int> arrived;
    std::map<int, Words> parts;  // by node, until its last has come
    std::vector<exchange::Frame> pieces;
    std::string rest;
  };

  void cut_piece(Fence& fence) const;
  void release_world(const exchange::Group& group, Fence fence);

  Census& census_;
  std::map<exchange::Group, Fence> fences_;
  exchange::Round round_ = 0;
  std::vector<exchange::Frame> last_pieces_;  // for a node whose parent fails it
  std::set<int> fed_by_parent_;
};

}  // namespace mpicheck::rules
