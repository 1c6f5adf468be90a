// The plugin's arguments in plugstack.conf.
#pragma once

#include "launch/scope.hpp"
#include "report/manner.hpp"

namespace mpicheck {

struct SiteOptions {
  Mode default_mode = Mode::Off;
  Scope scope;
  Words exempt;  // patterns for the paths of programs
  Manner manner;
  bool always_prolog_safe = false;
  bool syslog = false;
  Words users_as_typed;
  Words errors;  // a bad argument is named here and otherwise ignored

  static SiteOptions parse(const Words& arguments);

  // Whether one of these words of a command is such a program.
  bool exempts(const Words& words, const Environment& env, const std::string& folder = "") const;
};

}  // namespace mpicheck
