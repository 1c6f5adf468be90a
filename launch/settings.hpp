// The job's variables that tune the bridge.
#pragma once

#include "launch/delays.hpp"
#include "report/message.hpp"

namespace mpicheck {

struct Settings {
  int timeout_seconds = 300;  // for a node that a rank waits for, and that cannot be reached
  int fanout = 16;
  bool trace = false;

  // A bad value is named in `complaints`, and the default takes its place.
  static Settings from(const Environment& env, Messages* complaints = nullptr);

  delay::Ticks timeout() const { return delay::in_ticks(std::chrono::seconds(timeout_seconds)); }
  delay::Ticks notice_after() const;  // when to say who is missing
  std::chrono::seconds idle_probe() const;

  auto fields() { return std::tie(timeout_seconds, fanout, trace); }
};

}  // namespace mpicheck
