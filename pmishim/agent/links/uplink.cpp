#include "pmishim/agent/links/uplink.hpp"

#include <cerrno>

#include "base/tcp.hpp"

namespace mpicheck::agent {

using Break = rules::Dialer::Break;

void expect_welcome(io::Channel& channel, const HubContact& hub,
                    std::function<void(const Welcome&)> on_welcome) {
  channel.read_with([&channel, proof = hub.hubs_proof(), on_welcome = std::move(on_welcome)](
                        char* bytes, size_t size) -> size_t {
    const std::string expected = frame(Welcome{proof, 0});
    if (size < expected.size()) return 0;
    const size_t fixed = expected.size() - sizeof(Welcome::position);
    if (!same_secret({bytes, fixed}, std::string_view(expected).substr(0, fixed))) {
      channel.on_end(EPROTO);
      return 0;
    }
    on_welcome(unframe<Welcome>({bytes, expected.size()}));
    return expected.size();
  });
}

Hello hello_from(const Step& step, const HubContact& hub, uint64_t position) {
  return {hub.nodes_proof(),   step.node,      step.layout.nodes(),
          step.layout.tasks(), step.node_name, position};
}

void Uplink::dial(const Directions& way) {
  Fd socket = start_connecting(way.host, way.hub.port);
  if (!socket) return loop_.post([this, error = errno] { lose(error); });
  keep_alive(socket.get(), setup_.join.settings.idle_probe(), delay::silent_link);
  attach(std::move(socket), way.hub);
}

void Uplink::attach(Fd socket, const HubContact& hub) {
  hub_ = hub;
  dialing_ = std::move(socket);
  dialed_ =
      std::make_shared<io::Event>(loop_, dialing_.get(), EV_WRITE, [this] { finish_dialing(); });
  dialed_->start();
}

void Uplink::finish_dialing() {
  dialed_->stop();
  loop_.bury(std::exchange(dialed_, nullptr));
  Fd socket = std::move(dialing_);
  const int error = connection_error(socket.get());
  error == 0 ? open(std::move(socket)) : lose(error);
}

void Uplink::open(Fd socket) {
  channel_ = std::make_shared<io::Channel>(loop_, std::move(socket));
  channel_->on_end = [this](int error) { lose(error); };
  expect_welcome(*channel_, hub_, [this](const Welcome& welcome) {
    channel_->read_frames(exchange::frame_limit, receive_);
    welcomed_(welcome.position);
  });
  Hello hello = hello_from(setup_.step, hub_, position_());
  hello.serial = serial_;
  transmit(exchange::shared_frame(hello));
  connected_();
}

void Uplink::lose(int error) {
  io::retire(loop_, channel_);
  disconnected_(error == 0              ? Break::Closed
                : error == ECONNREFUSED ? Break::Refused
                                        : Break::Silence);
}

}  // namespace mpicheck::agent
