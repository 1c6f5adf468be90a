// Reads a shell script for what it starts, and for what it does with the task's number.
#pragma once

#include "check/program/front.hpp"

namespace mpicheck {

struct ShellWrapper : Front {
  // The commands that it always starts and spells out, while its environment is still known.
  struct Started {
    Words command;
    Edits edits;
  };
  std::vector<Started> started;

  // `folder` is the script's own, where it may find other scripts.
  static ShellWrapper read(std::string_view text, const Environment& env,
                           const std::string& folder = ".");
};

// The script that a shell is given, in a file or after -c, and where its arguments begin.
struct ShellText {
  std::string name;
  std::string text;
  size_t first_argument = 0;
};
std::optional<ShellText> shell_text(const Words& command);

}  // namespace mpicheck
