// The real all-gather of every node in one process, with queues for links.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "pmishim/exchange/all_gather.hpp"

class SimulatedTree {
 public:
  using Chunk = mpicheck::exchange::Chunk;
  using Deliver = std::function<void(int node, const Chunk&)>;

  SimulatedTree(mpicheck::exchange::Shape shape, Deliver deliver)
      : shape_(shape), deliver_(std::move(deliver)) {
    for (int node = 0; node < shape.nodes; ++node) nodes_.emplace_back(*this, node);
  }

  mpicheck::exchange::AllGather& node(int index) { return nodes_[index].gather; }

  // Passes on the oldest message. False if there is none.
  bool step() {
    if (in_flight_.empty()) return false;
    const Transfer transfer = std::move(in_flight_.front());
    in_flight_.pop_front();
    transfer.up ? node(transfer.to).from_child(*transfer.chunk)
                : node(transfer.to).from_parent(*transfer.chunk);
    return true;
  }

 private:
  struct Transfer {
    int to;
    bool up;
    std::shared_ptr<const Chunk> chunk;
  };

  struct Node : mpicheck::exchange::AllGather::Port {
    Node(SimulatedTree& owner, int number)
        : tree(owner), index(number), gather(owner.shape_, number, *this) {}
    void send_up(const Chunk& chunk) override {
      tree.in_flight_.push_back({tree.shape_.parent(index), true, std::make_shared<Chunk>(chunk)});
    }
    void send_down(const Chunk& chunk) override {
      if (tree.shape_.child_count(index) == 0) return;
      const auto shared = std::make_shared<Chunk>(chunk);
      for (int child = 0; child < tree.shape_.child_count(index); ++child) {
        tree.in_flight_.push_back({tree.shape_.first_child(index) + child, false, shared});
      }
    }
    void deliver(const Chunk& chunk) override { tree.deliver_(index, chunk); }

    SimulatedTree& tree;
    int index;
    mpicheck::exchange::AllGather gather;
  };

  mpicheck::exchange::Shape shape_;
  Deliver deliver_;
  std::deque<Node> nodes_;
  std::deque<Transfer> in_flight_;
};
