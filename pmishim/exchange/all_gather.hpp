// One node's part in an all-gather over the tree, which is also a barrier. No I/O.
//
// Contributions flow up, and the root turns them round, so all nodes get the same bytes in the same
// order. They move in chunks as they arrive: no node buffers the whole.
#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "pmishim/exchange/shape.hpp"

namespace mpicheck::exchange {

enum class Topic : uint8_t { Roster, Table, Pmix };

// Whole contributions, one after another.
struct Chunk {
  Topic topic = Topic::Roster;
  bool last = false;  // going up: the subtree has arrived; going down: every node has
  std::string bytes;
  auto fields() { return std::tie(topic, last, bytes); }
};

class AllGather {
 public:
  class Port {
   public:
    virtual ~Port() = default;
    virtual void send_up(const Chunk& chunk) = 0;
    virtual void send_down(const Chunk& chunk) = 0;
    virtual void deliver(const Chunk& chunk) = 0;
  };

  static constexpr size_t chunk_size = 256 << 10;

  AllGather(const Shape& shape, int node, Port& port)
      : port_(port), is_root_(node == 0), sources_(shape.child_count(node) + 1) {}

  // Both throw if the nodes are in rounds with different topics.
  void contribute(Topic topic, std::string bytes);
  void from_child(Chunk chunk);

  void from_parent(const Chunk& chunk);

  uint32_t rounds_done() const { return rounds_done_; }
  bool waiting() const { return waiting_; }

 private:
  Port& port_;
  bool is_root_;
  int sources_;
  int arrived_ = 0;
  bool waiting_ = false;
  uint32_t rounds_done_ = 0;
  std::optional<Topic> topic_;
  std::string collected_;
};

}  // namespace mpicheck::exchange
