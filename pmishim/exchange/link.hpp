// One end of a stream of messages that outlives its connections. No I/O.
//
// Both ends count the frames. Each keeps what it has sent until that is acknowledged, and sends it
// again on a new connection, whose greeting gives the position of the first frame. So every
// message arrives once and in order, however often the connection breaks.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "base/record.hpp"

namespace mpicheck::exchange {

// One encoded frame can wait in many links.
using Frame = std::shared_ptr<const std::string>;

template <typename Record>
Frame shared_frame(const Record& record) {
  return std::make_shared<const std::string>(frame(record));
}

// The first alternative of every message. It is not itself counted.
struct Ack {
  uint64_t count = 0;
  auto fields() { return std::tie(count); }
};

class Link {
 public:
  using Transmit = std::function<void(const Frame&)>;

  // For the greeting of a new connection.
  uint64_t position() const { return acknowledged_; }

  void connect(Transmit transmit);
  void expect_from(uint64_t peers_position);
  void disconnect() { transmit_ = nullptr; }
  bool connected() const { return static_cast<bool>(transmit_); }

  void send(const Frame& frame);

  // Nothing for an acknowledgement, or for a message that has come before.
  template <typename Variant>
  std::optional<Variant> receive(std::string_view bytes) {
    auto message = unframe<Variant>(bytes);
    if (const auto* ack = std::get_if<Ack>(&message)) {
      forget_up_to(ack->count);
      return std::nullopt;
    }
    return count(bytes.size()) ? std::optional(std::move(message)) : std::nullopt;
  }

 private:
  bool count(size_t size);
  void acknowledge();
  void forget_up_to(uint64_t count);

  Transmit transmit_;
  std::deque<Frame> kept_;
  uint64_t acknowledged_ = 0;
  uint64_t received_ = 0;
  uint64_t next_ = 0;  // the position of the next frame on this connection
  size_t owed_bytes_ = 0;
};

}  // namespace mpicheck::exchange
