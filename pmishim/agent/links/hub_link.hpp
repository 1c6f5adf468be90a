// The agent's connection to the hub: beside srun, or, where there is none, inside the first agent.
#pragma once

#include "pmishim/agent/links/meeting.hpp"
#include "pmishim/hub/server.hpp"
#include "pmishim/rules/node/node.hpp"

namespace mpicheck::agent {

// Makes the first frame of a channel a Welcome with the right proof, or the end of the channel.
void expect_welcome(io::Channel& channel, const HubContact& hub,
                    std::function<void(const Welcome&)> on_welcome);
Hello hello_from(const Step& step, const HubContact& hub, uint64_t position);

class HubLink {
 public:
  // `beside_srun` has no port if the step has no such hub. `outlet` is for one inside this agent.
  HubLink(io::Loop& loop, rules::Node& node, const Environment& env, HubContact beside_srun,
          hub::Server::Outlet outlet);

  void dial();
  void transmit(const exchange::Frame& frame) { channel_->queue(frame); }

  const HubContact& contact() const { return way_.hub; }
  bool has_unsent() const;
  void finish();

 private:
  void find_hub();
  void host_hub(Fd listener);
  void finish_dialing();
  void open(Fd socket);
  void lose(int error);

  io::Loop& loop_;
  rules::Node& node_;
  const Environment& env_;
  hub::Server::Outlet outlet_;
  Directions way_;
  std::optional<Meeting> meeting_;
  std::optional<hub::Server> own_hub_;
  Fd dialing_;
  std::shared_ptr<io::Event> dialed_;
  std::shared_ptr<io::Channel> channel_;
};

}  // namespace mpicheck::agent
