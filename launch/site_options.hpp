// The plugin's arguments in plugstack.conf.
#pragma once

#include "launch/mode.hpp"

namespace mpicheck {

struct SiteOptions {
  Mode default_mode = Mode::Off;
  bool always_prolog_safe = false;
  bool syslog = false;
  Words errors;  // a bad argument is named here and otherwise ignored

  static SiteOptions parse(const Words& arguments);
};

}  // namespace mpicheck
