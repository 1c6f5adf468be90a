// The result of a fence of the world, as it arrives from the parent, the hub or both.
#pragma once

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

class Download {
 public:
  bool direct = false;  // the hub leaves the pieces to the parent

  uint32_t next_piece() const { return next_piece_; }

  // False for a piece that is not the next.
  bool take(const exchange::Piece& piece) {
    if (piece.index != next_piece_) return false;
    ++next_piece_;
    stalled_ = 0;
    return true;
  }
  void take(exchange::Release release) { release_ = std::move(release); }

  // The release, once all of its pieces have come.
  std::optional<exchange::Release> finish() {
    if (!release_ || next_piece_ < release_->pieces) return std::nullopt;
    next_piece_ = 0;
    stalled_ = 0;
    return std::exchange(release_, std::nullopt);
  }

  // True when it is time to do without the parent.
  bool tick() { return direct && release_ && ++stalled_ >= delay::stalled_feed; }

 private:
  uint32_t next_piece_ = 0;
  std::optional<exchange::Release> release_;
  delay::Ticks stalled_ = 0;
};

}  // namespace mpicheck::rules
