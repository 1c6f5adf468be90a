// The few options of srun that matter here. SPANK offers no way to ask for them.
#pragma once

#include "base/text.hpp"

namespace mpicheck::plugin {

struct SrunOptions {
  std::optional<std::string> mpi;
  bool multi_prog = false;
  bool external_launcher = false;

  static SrunOptions parse(const Words& words) {
    SrunOptions options;
    for (size_t index = 0; index < words.size(); ++index) {
      const std::string& word = words[index];
      // getopt takes any abbreviation that no other option shares.
      const auto abbreviates = [&](std::string_view option, std::string_view shortest) {
        return starts_with(option, word) && starts_with(word, shortest);
      };
      if (word == "--mpi" && index + 1 < words.size()) options.mpi = words[index + 1];
      if (starts_with(word, "--mpi=")) options.mpi = word.substr(word.find('=') + 1);
      options.multi_prog |= abbreviates("--multi-prog", "--mu");
      options.external_launcher |= abbreviates("--external-launcher", "--exte");
    }
    return options;
  }
};

}  // namespace mpicheck::plugin
