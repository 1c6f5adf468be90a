// The agent's connection to the hub: beside srun, or, where there is none, inside the first agent.
#pragma once

#include "pmishim/agent/links/uplink.hpp"
#include "pmishim/hub/server.hpp"

namespace mpicheck::agent {

class HubLink {
 public:
  // `beside_srun` has no port if the step has no such hub. `outlet` is for one inside this agent.
  HubLink(io::Loop& loop, rules::Node& node, const Environment& env, HubContact beside_srun,
          hub::Server::Outlet outlet);

  void dial();
  void transmit(const exchange::Frame& frame) { link_.transmit(frame); }

  // To the hub of the family's first step. For children there is no host if it is this one.
  Directions way_to_family() const;
  Directions way_for_children();

  const HubContact& contact() const { return way_.hub; }
  bool has_unsent() const;
  void finish();

 private:
  void find_hub();
  void host_hub(Fd listener);

  io::Loop& loop_;
  rules::Node& node_;
  const Environment& env_;
  hub::Server::Outlet outlet_;
  Directions way_;
  std::optional<Meeting> meeting_;
  std::optional<hub::Server> own_hub_;
  Uplink link_;
};

}  // namespace mpicheck::agent
