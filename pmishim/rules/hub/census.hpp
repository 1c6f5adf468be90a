// What the hub knows of each node.
#pragma once

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

struct NodeRecord {
  enum class Contact { Never, Linked, Broken, Closed };

  std::string name;  // empty until it has called
  Contact contact = Contact::Never;
  Presence presence = Presence::Serving;
  std::string cause;  // of its absence
  std::optional<exchange::Seat> seat;
  exchange::Link link;

  bool is_out() const { return presence != Presence::Serving; }
  bool is_unreachable() const { return !is_out() && contact != Contact::Linked; }
};

struct Census {
  std::vector<NodeRecord> nodes;
  int tasks = 1;
  exchange::Join join;  // of the first node to call
  bool may_be_shell = false;
  std::optional<exchange::Roster> roster;  // once the nodes have it

  int size() const { return static_cast<int>(nodes.size()); }

  void send(int node, const exchange::Frame& frame) {
    if (!nodes[node].is_out() || nodes[node].presence == Presence::AgentDied) {
      nodes[node].link.send(frame);
    }
  }
  void send(int node, const exchange::Down& message) {
    send(node, exchange::shared_frame(message));
  }
  void send_to_all(const exchange::Down& message) {
    const exchange::Frame frame = exchange::shared_frame(message);
    for (int node = 0; node < size(); ++node) send(node, frame);
  }
};

}  // namespace mpicheck::rules
