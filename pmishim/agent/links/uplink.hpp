// A connection to a hub, which its caller makes again whenever it breaks.
#pragma once

#include "pmishim/agent/links/meeting.hpp"
#include "pmishim/rules/node/node.hpp"

namespace mpicheck::agent {

// Makes the first frame of a channel a Welcome with the right proof, or the end of the channel.
void expect_welcome(io::Channel& channel, const HubContact& hub,
                    std::function<void(const Welcome&)> on_welcome);
Hello hello_from(const Step& step, const HubContact& hub, uint64_t position);

class Uplink {
 public:
  // The caller is a rules::Node or, with the step's serial, a rules::Offshoot.
  template <typename Caller>
  Uplink(io::Loop& loop, const rules::Setup& setup, Caller& caller, Serial serial = 0)
      : loop_(loop),
        setup_(setup),
        serial_(serial),
        position_([&caller] { return caller.link_position(); }),
        connected_([&caller] { caller.connected(); }),
        welcomed_([&caller](uint64_t position) { caller.welcomed(position); }),
        receive_([&caller](std::string_view frame) { caller.receive(frame); }),
        disconnected_([&caller](rules::Dialer::Break how) { caller.disconnected(how); }) {}

  void dial(const Directions& way);
  // For a hub in this process.
  void attach(Fd socket, const HubContact& hub);

  void transmit(const exchange::Frame& frame) { channel_->queue(frame); }
  bool has_unsent() const { return channel_ && channel_->queued() > 0; }

 private:
  void finish_dialing();
  void open(Fd socket);
  void lose(int error);

  io::Loop& loop_;
  const rules::Setup& setup_;
  Serial serial_;
  std::function<uint64_t()> position_;
  io::Callback connected_;
  std::function<void(uint64_t)> welcomed_;
  std::function<void(std::string_view)> receive_;
  std::function<void(rules::Dialer::Break)> disconnected_;

  HubContact hub_;
  Fd dialing_;
  std::shared_ptr<io::Event> dialed_;
  std::shared_ptr<io::Channel> channel_;
};

}  // namespace mpicheck::agent
