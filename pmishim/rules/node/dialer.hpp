// When to call the hub. The hub cannot call a node, so a node keeps trying.
#pragma once

#include <algorithm>

#include "launch/delays.hpp"

namespace mpicheck::rules {

class Dialer {
 public:
  enum class State { Idle, Dialing, Connected, Welcomed, Pausing };
  enum class Break {
    Silence,  // or anything else that a network can do
    Closed,   // in good order, which only the hub's end does
    Refused,
  };

  State state() const { return state_; }
  bool ever_welcomed() const { return ever_welcomed_; }
  Break last_break() const { return last_break_; }
  // The hub has hung up, and its port is closed.
  bool hub_is_gone() const { return hub_closed_ && last_break_ == Break::Refused; }

  // Those that return true ask for a call now.
  bool start() { return state_ == State::Idle && dial(); }
  void connected() { state_ = State::Connected; }
  void welcomed() {
    state_ = State::Welcomed;
    ever_welcomed_ = true;
    hub_closed_ = false;
    pause_ = 0;
  }
  bool broke(Break how) {
    const bool worked = state_ == State::Welcomed;
    hub_closed_ |= how == Break::Closed;
    last_break_ = how;
    state_ = State::Pausing;
    paused_ = 0;
    pause_ = std::clamp(2 * pause_, 1, delay::longest_redial);
    return worked && dial();
  }
  bool tick(delay::Ticks longest_pause) {
    return state_ == State::Pausing && ++paused_ >= std::min(pause_, longest_pause) && dial();
  }

 private:
  bool dial() {
    state_ = State::Dialing;
    return true;
  }

  State state_ = State::Idle;
  Break last_break_ = Break::Silence;
  bool ever_welcomed_ = false;
  bool hub_closed_ = false;
  delay::Ticks pause_ = 0;
  delay::Ticks paused_ = 0;
};

}  // namespace mpicheck::rules
