#include "pmishim/agent/mesh/mesh.hpp"

#include "base/record.hpp"
#include "pmishim/agent/io/tcp.hpp"

namespace mpicheck::agent {
namespace {

using namespace exchange;

constexpr size_t most_queued = 2 << 20;
// A real caller speaks at once, so the oldest silent one is dropped to make room.
constexpr size_t most_unproven = 512;

bool same_secret(std::string_view offered, std::string_view secret) {
  unsigned difference = offered.size() == secret.size() ? 0 : 1;
  for (size_t index = 0; index < std::min(offered.size(), secret.size()); ++index) {
    difference |= static_cast<uint8_t>(offered[index] ^ secret[index]);
  }
  return difference == 0;
}

template <typename Handler>
auto framed(size_t limit, Handler handle) {
  return [limit, handle](char* bytes, size_t size) {
    const size_t length = whole_frame({bytes, size}, limit);
    if (length > 0) {
      auto message = unframe<Message>({bytes, size}, length);
      handle(message);
    }
    return length;
  };
}

}  // namespace

Mesh::Mesh(Loop& loop, Shape shape, int node, Duration patience)
    : loop_(loop), shape_(shape), node_(node), patience_(patience) {
  if (node > 0) neighbours_[parent()];
  for (int index = 0; index < shape.child_count(node); ++index) {
    neighbours_[shape.first_child(node) + index];
  }
}

void Mesh::join(Fd listener, std::string address, std::string secret, const std::string& contact) {
  address_ = std::move(address);
  secret_ = std::move(secret);
  if (listener) {
    listener_.emplace(loop_, std::move(listener), [this](Fd fd) { admit(std::move(fd)); });
  }
  if (node_ > 0) call(shape_.first_contact(node_), contact);
}

void Mesh::stop_listening() {
  if (listener_) listener_->close();
  for (Channel* channel : std::exchange(unproven_, {})) channel->close();
}

Channel& Mesh::add_channel(Fd socket) {
  tune(socket.get(), static_cast<int>(patience_.count()));
  return channels_.emplace_back(loop_, std::move(socket));
}

void Mesh::call(int node, const std::string& address) {
  Channel& channel = add_channel(start_connecting(address));
  channel.send(frame(Message(Hello{secret_, node_, address_})));
  if (node == parent()) return attach(node, channel);
  channel.on_end = [this, node](int error) { on_lost(node, error); };
  channel.on_input = framed(hello_limit, [this, &channel](const Message& message) {
    channel.close();
    const auto& next = std::get<Redirect>(message);
    call(next.node, next.address);
  });
}

void Mesh::admit(Fd socket) {
  const auto is_closed = [](const Channel* channel) { return !channel->is_open(); };
  if (unproven_.size() >= most_unproven) unproven_.front()->close();
  unproven_.erase(std::remove_if(unproven_.begin(), unproven_.end(), is_closed), unproven_.end());
  channels_.remove_if([&](const Channel& channel) { return is_closed(&channel); });

  Channel& channel = add_channel(std::move(socket));
  unproven_.push_back(&channel);
  channel.on_end = [&channel](int /*error*/) { channel.close(); };
  channel.on_input = [this, &channel](char* bytes, size_t size) -> size_t {
    // Whatever a stranger sends costs it the connection, and the step nothing.
    try {
      const size_t length = whole_frame({bytes, size}, hello_limit);
      if (length == 0) return 0;
      const auto message = unframe<Message>({bytes, size}, length);
      const auto* hello = std::get_if<Hello>(&message);
      if (hello && same_secret(hello->secret, secret_) && hello->node > node_ &&
          hello->node < shape_.nodes) {
        greeted(channel, *hello);
        return length;
      }
    } catch (const MalformedRecord&) {
      channel.close();
      return 0;
    }
    channel.close();
    return 0;
  };
}

void Mesh::greeted(Channel& channel, const Hello& hello) {
  unproven_.erase(std::find(unproven_.begin(), unproven_.end(), &channel));
  const int child = shape_.next_hop(node_, hello.node);
  if (child < node_ ||
      (child == hello.node && (neighbours_[child].link || neighbours_[child].gone))) {
    return channel.close();
  }
  if (child == hello.node) {
    neighbours_[child].address = hello.address;
    attach(child, channel);
  } else {
    channel.set_reading(false);
    callers_.emplace(child, &channel);
  }
  pass_on_callers();
}

void Mesh::pass_on_callers() {
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    const std::string& address = neighbours_[caller->first].address;
    if (address.empty()) {
      ++caller;
      continue;
    }
    caller->second->send(frame(Message(Redirect{caller->first, address})));
    caller->second->close();
    caller = callers_.erase(caller);
  }
}

void Mesh::attach(int node, Channel& channel) {
  Neighbour& neighbour = neighbours_[node];
  neighbour.link = &channel;
  channel.on_drained = [this] { throttle(); };
  channel.on_end = [this, node](int error) {
    detach(node);
    if (!leaving_) on_lost(node, error);
  };
  channel.replace_input(framed(frame_limit, [this, node](Message& message) {
    if (std::holds_alternative<Bye>(message)) return detach(node);
    on_message(node, message);
  }));
  for (const SharedBytes& bytes : std::exchange(neighbour.waiting, {})) send(neighbour, bytes);
}

void Mesh::detach(int node) {
  Neighbour& neighbour = neighbours_[node];
  std::exchange(neighbour.link, nullptr)->close();
  neighbour.gone = true;
  throttle();
  on_link_closed();
}

void Mesh::send(Neighbour& neighbour, const SharedBytes& bytes) {
  if (neighbour.link) {
    neighbour.link->send(bytes);
    if (neighbour.link->queued() > most_queued) throttle();
  } else if (!neighbour.gone) {
    neighbour.waiting.push_back(bytes);
  }
}

bool Mesh::send(int neighbour, const Message& message) {
  Neighbour& target = neighbours_.at(neighbour);
  send(target, std::make_shared<const std::string>(frame(message)));
  return !target.gone;
}

void Mesh::send_to_all(const Message& message, int except) {
  SharedBytes bytes;
  for (auto& [node, neighbour] : neighbours_) {
    if (node == except) continue;
    if (!bytes) bytes = std::make_shared<const std::string>(frame(message));
    send(neighbour, bytes);
  }
}

// Stops reading what would have to wait in a full queue. The downward flow never waits for the
// upward one, so this cannot deadlock.
void Mesh::throttle() {
  bool down_is_full = false;
  bool up_is_full = false;
  for (const auto& [node, neighbour] : neighbours_) {
    (node < node_ ? up_is_full : down_is_full) |=
        neighbour.link && neighbour.link->queued() > most_queued;
  }
  if (node_ == 0) up_is_full = down_is_full;
  for (const auto& [node, neighbour] : neighbours_) {
    if (neighbour.link) neighbour.link->set_reading(!(node < node_ ? down_is_full : up_is_full));
  }
}

void Mesh::leave() {
  if (std::exchange(leaving_, true)) return;
  stop_listening();
  send_to_all(Bye{}, -1);
}

bool Mesh::is_linked(int neighbour) const {
  const auto found = neighbours_.find(neighbour);
  return found != neighbours_.end() && found->second.link != nullptr;
}

bool Mesh::has_children() const {
  return any(neighbours_,
             [&](const auto& entry) { return entry.first > node_ && !entry.second.gone; });
}

bool Mesh::has_links() const {
  return any(neighbours_, [](const auto& entry) { return entry.second.link != nullptr; });
}

std::vector<int> Mesh::absent_children() const {
  std::vector<int> absent;
  for (const auto& [node, neighbour] : neighbours_) {
    if (node > node_ && !neighbour.link && !neighbour.gone) absent.push_back(node);
  }
  return absent;
}

}  // namespace mpicheck::agent
