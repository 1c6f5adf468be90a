// The job's variables that tune the bridge.
#pragma once

#include <chrono>
#include <stdexcept>

#include "base/environment.hpp"

namespace mpicheck::agent {

struct Settings {
  std::chrono::seconds timeout{300};  // for a node that does not arrive or answer
  int fanout = 16;

  // When to say who is missing.
  std::chrono::milliseconds notice_after() const {
    using std::chrono::milliseconds;
    return std::min<milliseconds>(std::chrono::seconds(30), milliseconds(timeout) / 2);
  }

  // Throws, naming the variable, if a value is out of range.
  static Settings from(const Environment& env) {
    const auto read = [&](const std::string& name, int otherwise, int least, int most) {
      if (trim(env.get(name)).empty()) return otherwise;
      const int value = env.number(name, least - 1);
      if (value >= least && value <= most) return value;
      throw std::runtime_error(name + " is \"" + printable(env.get(name)) +
                               "\", but must be a whole number from " + std::to_string(least) +
                               " to " + std::to_string(most));
    };
    Settings settings;
    settings.timeout = std::chrono::seconds(
        read("SLURM_MPI_CHECK_TIMEOUT", static_cast<int>(settings.timeout.count()), 1, 86400));
    settings.fanout = read("SLURM_MPI_CHECK_FANOUT", settings.fanout, 2, 64);
    return settings;
  }
};

}  // namespace mpicheck::agent
