#include "launch/settings.hpp"

namespace mpicheck {

Settings Settings::from(const Environment& env, Messages* complaints) {
  const auto complain = [&](const std::string& name, const std::string& wanted, int used) {
    if (!complaints) return;
    complaints->push_back({Kind::BadSetting, Severity::Warning,
                           name + " is \"" + env.get(name) + "\", but must be " + wanted +
                               "; using " + std::to_string(used)});
  };
  const auto read = [&](const std::string& name, int& setting, int least, int most) {
    const int value = env.number(name, least - 1);
    if (value >= least && value <= most) {
      setting = value;
    } else if (!trim(env.get(name)).empty()) {
      complain(name, "a whole number from " + std::to_string(least) + " to " + std::to_string(most),
               setting);
    }
  };
  Settings settings;
  read("SLURM_MPI_CHECK_TIMEOUT", settings.timeout_seconds, 1, 86400);
  read("SLURM_MPI_CHECK_FANOUT", settings.fanout, 2, 64);
  const std::string trace_name = "SLURM_MPI_CHECK_TRACE";
  const std::string trace = lower(trim(env.get(trace_name)));
  settings.trace = one_of(trace, {"1", "yes", "on", "true"});
  if (!settings.trace && !one_of(trace, {"", "0", "no", "off", "false"})) {
    complain(trace_name, "1 or 0", 0);
  }
  return settings;
}

delay::Ticks Settings::notice_after() const {
  return std::min(delay::in_ticks(std::chrono::seconds(30)), timeout() / 2);
}

// A forgotten link must be noticed well before the timeout.
std::chrono::seconds Settings::idle_probe() const {
  using std::chrono::seconds;
  return std::clamp(seconds(timeout_seconds / 4), seconds(1), delay::idle_probe);
}

}  // namespace mpicheck
