// The direct links down which large results flow. They only spare the hub: nothing depends on them.
#pragma once

#include "pmishim/agent/links/hub_link.hpp"
#include "pmishim/io/worker.hpp"

namespace mpicheck::agent {

class Feed {
 public:
  Feed(io::Loop& loop, io::Worker& worker, rules::Node& node, const HubLink& hub)
      : loop_(loop), worker_(worker), node_(node), hub_(hub) {}

  // Opens a port if this node has children, and returns it.
  int offer(const Environment& env);
  // Once the secret is known.
  void admit_children();
  void follow(const exchange::FeedAddress& parent);
  void forward(const exchange::Piece& piece);

 private:
  void attach(Fd socket);

  io::Loop& loop_;
  io::Worker& worker_;
  rules::Node& node_;
  const HubLink& hub_;
  Fd listener_;
  std::optional<io::Doorway> doorway_;
  std::map<int, std::shared_ptr<io::Channel>> children_;
  std::shared_ptr<io::Channel> parent_;
};

}  // namespace mpicheck::agent
