#include "pmishim/hub/server.hpp"

#include <termios.h>

#include "base/tcp.hpp"
#include "launch/step.hpp"
#include "report/render.hpp"

namespace mpicheck::hub {

using Contact = rules::NodeRecord::Contact;

void write_text(int fd, const std::string& text) {
  termios terminal{};
  const bool raw = tcgetattr(fd, &terminal) == 0 && (terminal.c_oflag & OPOST) == 0;
  write_all(fd, raw ? join(split(text, "\n"), "\r\n") + "\r\n" : text);
}

Server::Server(io::Loop& loop, Fd listener, HubContact contact, const Settings& settings,
               Outlet outlet)
    : loop_(loop),
      contact_(std::move(contact)),
      settings_(settings),
      outlet_(std::move(outlet)),
      doorway_(loop, std::move(listener), contact_.nodes_proof(),
               [this](auto channel, const Hello& hello) { greet(std::move(channel), hello); }),
      ticker_(loop, [this] { tick(); }) {}

void Server::greet(std::shared_ptr<io::Channel> channel, const Hello& hello) {
  if (hello.exit_code) {
    outlet_.set_exit_code(*hello.exit_code);
    return io::retire(loop_, channel);
  }
  if (hello.serial != 0) return greet_kin(std::move(channel), hello);
  const int node = hello.node;
  if (!hub_ && hello.nodes > 0 && static_cast<size_t>(hello.nodes) <= most_nodes) {
    hub_.emplace(static_cast<Port&>(*this), hello.nodes, hello.tasks);
    links_.resize(hello.nodes);
    ticker_.start_in(delay::tick);
  }
  const bool is_ours = hub_ && node >= 0 && node < hub_->census().size();
  if (!is_ours || hello.presence != Presence::Serving) {
    io::retire(loop_, channel);
    if (is_ours) hub_->greet(hello);
    return;
  }
  io::retire(loop_, links_[node]);
  keep_alive(channel->socket(), settings_.idle_probe(), delay::silent_link);
  channel->read_frames(exchange::frame_limit,
                       [this, node](std::string_view frame) { hub_->receive(node, frame); });
  channel->on_end = [this, node](int error) {
    io::retire(loop_, links_[node]);
    hub_->lose(node, error == 0 ? Contact::Closed : Contact::Broken);
  };
  channel->queue(exchange::shared_frame(Welcome{contact_.hubs_proof(), hub_->link_position(node)}));
  links_[node] = std::move(channel);
  hub_->greet(hello);
}

void Server::greet_kin(std::shared_ptr<io::Channel> channel, const Hello& hello) {
  if (!hub_) return io::retire(loop_, channel);
  rules::Family& family = hub_->family();
  const rules::Address address{hello.serial, hello.node};
  io::retire(loop_, kin_links_[address]);
  keep_alive(channel->socket(), settings_.idle_probe(), delay::silent_link);
  channel->read_frames(exchange::frame_limit, [&family, address](std::string_view frame) {
    family.receive(address, frame);
  });
  channel->on_end = [this, &family, address](int error) {
    io::retire(loop_, kin_links_.extract(address).mapped());
    family.lose(address, error == 0 ? Contact::Closed : Contact::Broken);
  };
  channel->queue(
      exchange::shared_frame(Welcome{contact_.hubs_proof(), family.link_position(address)}));
  kin_links_[address] = channel;
  family.greet(hello, [link = channel.get()](const exchange::Frame& frame) { link->queue(frame); });
}

void Server::tick() {
  ticker_.start_in(delay::tick);
  if (hub_) hub_->tick();
}

bool Server::has_unsent() const {
  return any(links_, [](const auto& link) { return link && link->queued() > 0; });
}

void Server::finish() {
  if (hub_) hub_->finish();
}

void Server::say(const Message& message) {
  const std::string text = render({message}, hub_ ? hub_->census().join.manner : Manner{});
  if (!text.empty()) write_text(outlet_.voice_fd, text);
}

void Server::trace(const std::string& text) {
  write_text(outlet_.voice_fd, render_trace("hub", text));
}

}  // namespace mpicheck::hub
