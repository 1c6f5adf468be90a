#include "pmishim/exchange/link.hpp"

namespace mpicheck::exchange {
namespace {
// An acknowledgement otherwise waits for a message that goes its way.
constexpr size_t most_owed_bytes = 16 << 10;
}  // namespace

void Link::connect(Transmit transmit) {
  transmit_ = std::move(transmit);
  for (const Frame& frame : kept_) transmit_(frame);
}

void Link::expect_from(uint64_t peers_position) {
  if (peers_position > received_) throw MalformedRecord();
  next_ = peers_position;
}

void Link::send(const Frame& frame) {
  kept_.push_back(frame);
  if (!connected()) return;
  if (owed_bytes_ > 0) acknowledge();
  transmit_(frame);
}

bool Link::count(size_t size) {
  const bool is_new = next_++ == received_;
  received_ = std::max(received_, next_);
  owed_bytes_ += size;
  if (owed_bytes_ > most_owed_bytes && connected()) acknowledge();
  return is_new;
}

void Link::acknowledge() {
  owed_bytes_ = 0;
  transmit_(shared_frame(std::variant<Ack>(Ack{received_})));
}

void Link::forget_up_to(uint64_t count) {
  for (; acknowledged_ < count && !kept_.empty(); ++acknowledged_) kept_.pop_front();
}

}  // namespace mpicheck::exchange
