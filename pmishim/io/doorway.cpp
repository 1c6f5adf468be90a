#include "pmishim/io/doorway.hpp"

#include "base/record.hpp"
#include "base/tcp.hpp"

namespace mpicheck::io {
namespace {
// A real caller speaks at once, so the oldest silent one is dropped to make room.
constexpr size_t most_unproven = 256;
}  // namespace

Doorway::Doorway(Loop& loop, Fd listener, std::string proof, OnGuest on_guest)
    : loop_(loop), proof_(std::move(proof)), on_guest_(std::move(on_guest)) {
  if (listener) listen(std::move(listener));
}

void Doorway::listen(Fd listener) {
  listener_.emplace(loop_, std::move(listener), Listener::Callers::Anyone,
                    [this](Fd socket) { admit(std::move(socket)); });
}

void Doorway::admit(Fd socket) {
  if (unproven_.size() >= most_unproven) turn_away(unproven_.begin());
  send_without_delay(socket.get());
  const auto channel = std::make_shared<Channel>(loop_, std::move(socket));
  const auto caller = unproven_.insert(unproven_.end(), channel);
  channel->on_end = [this, caller](int /*error*/) { turn_away(caller); };
  channel->read_with([this, caller](char* bytes, size_t size) {
    return read_hello(caller, {bytes, size});
  });
  channel->read_now();
}

// Whatever a stranger sends costs it the connection, and the step nothing.
size_t Doorway::read_hello(Callers::iterator caller, std::string_view bytes) {
  size_t length = 0;
  Hello hello;
  try {
    length = whole_frame(bytes, greeting_limit);
    if (length == 0) return 0;
    hello = unframe<Hello>(bytes.substr(0, length));
  } catch (const MalformedRecord&) {
    hello = {};
  }
  if (!same_secret(hello.proof, proof_)) {
    turn_away(caller);
    return 0;
  }
  auto channel = std::move(*caller);
  unproven_.erase(caller);
  on_guest_(std::move(channel), hello);
  return length;
}

void Doorway::turn_away(Callers::iterator caller) {
  retire(loop_, *caller);
  unproven_.erase(caller);
}

}  // namespace mpicheck::io
