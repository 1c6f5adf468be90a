// What `mpi-check report` needs from one line of the site's log.
#pragma once

#include "base/text.hpp"

namespace mpicheck::validator {

struct LogEntry {
  std::string step, user, program, mode, action, verdict, outcome, under_fix, ending;

  // For a step that was only looked at.
  bool would_be(std::string_view treatment) const {
    return one_of(mode, {"audit", "warn"}) && under_fix == treatment;
  }

  // Whatever syslog has put before the JSON is passed over. Nothing if it is no line of ours.
  static std::optional<LogEntry> parse(std::string_view line);
};

}  // namespace mpicheck::validator
