// The few options of srun that matter here. SPANK offers no way to ask for them.
#pragma once

#include "base/environment.hpp"

namespace mpicheck::plugin {

struct SrunOptions {
  std::optional<std::string> mpi;
  std::string folder;  // --chdir
  bool multi_prog = false;
  bool external_launcher = false;
  bool own_input = false;  // as in --input=case%t.in
  bool pty = false;
  bool no_kill = false;
  bool ignores_bad_exit = false;  // -K0
  bool ignores_signals = false;

  // From srun's variables, and then the words before the command.
  static SrunOptions parse(const Words& words, const Environment& env = {});
};

}  // namespace mpicheck::plugin
