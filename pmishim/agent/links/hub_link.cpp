#include "pmishim/agent/links/hub_link.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/local_socket.hpp"
#include "pmishim/agent/links/node_port.hpp"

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

HubLink::HubLink(io::Loop& loop, rules::Node& node, const Environment& env, HubContact beside_srun,
                 hub::Server::Outlet outlet)
    : loop_(loop),
      node_(node),
      env_(env),
      outlet_(std::move(outlet)),
      way_{srun_host(env), std::move(beside_srun)} {}

void HubLink::host_hub(Fd listener) {
  way_.hub = HubContact::with_new_secret(listener ? port_of(listener.get()) : 0);
  own_hub_.emplace(loop_, std::move(listener), way_.hub, node_.setup().join.settings, outlet_);
}

void HubLink::find_hub() {
  const Step& step = node_.setup().step;
  if (node_.setup().one_node()) {
    host_hub({});
    return dial();
  }
  if (step.node == 0) {
    host_hub(listen_for_nodes(env_));
    // Beside srun the route may be the loopback, which is of no use to other nodes.
    const std::string own = address_towards(srun_host(env_));
    way_.host = starts_with(own, "127.") || own == "::1" ? resolve_host(step.node_name) : own;
  }
  meeting_.emplace(loop_, step, env_, way_, [this](const Directions& directions) {
    way_ = directions;
    dial();
  });
}

void HubLink::dial() {
  if (own_hub_) {
    auto [ours, theirs] = socket_pair();
    own_hub_->admit(std::move(theirs));
    dialing_ = std::move(ours);
  } else if (way_.hub.port == 0) {
    return find_hub();
  } else {
    dialing_ = start_connecting(way_.host, way_.hub.port);
    if (!dialing_) return loop_.post([this, error = errno] { lose(error); });
    keep_alive(dialing_.get(), node_.setup().join.settings.idle_probe(), delay::silent_link);
  }
  dialed_ =
      std::make_shared<io::Event>(loop_, dialing_.get(), EV_WRITE, [this] { finish_dialing(); });
  dialed_->start();
}

void HubLink::finish_dialing() {
  dialed_->stop();
  loop_.bury(std::exchange(dialed_, nullptr));
  Fd socket = std::move(dialing_);
  const int error = connection_error(socket.get());
  error == 0 ? open(std::move(socket)) : lose(error);
}

void HubLink::open(Fd socket) {
  channel_ = std::make_shared<io::Channel>(loop_, std::move(socket));
  channel_->on_end = [this](int error) { lose(error); };
  expect_welcome(*channel_, way_.hub, [this](const Welcome& welcome) {
    channel_->read_frames(exchange::frame_limit,
                          [this](std::string_view frame) { node_.receive(frame); });
    node_.welcomed(welcome.position);
  });
  transmit(exchange::shared_frame(hello_from(node_.setup().step, way_.hub, node_.link_position())));
  node_.connected();
}

void HubLink::lose(int error) {
  io::retire(loop_, channel_);
  node_.disconnected(error == 0              ? Break::Closed
                     : error == ECONNREFUSED ? Break::Refused
                                             : Break::Silence);
}

bool HubLink::has_unsent() const {
  return (channel_ && channel_->queued() > 0) || (own_hub_ && own_hub_->has_unsent());
}

void HubLink::finish() {
  if (own_hub_) own_hub_->finish();
}

}  // namespace mpicheck::agent
