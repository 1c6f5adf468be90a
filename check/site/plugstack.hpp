// Our plugin's lines in plugstack.conf. Slurm reads that file by other rules than slurm.conf: case
// matters, no line is continued, and a carriage return is a letter (src/common/spank.c).
#pragma once

#include "base/text.hpp"

namespace mpicheck {

struct PluginLine {
  std::string file;
  Words words;
  std::string obstacle;  // why Slurm passes over it; empty if it does not

  // These three need a line without an obstacle.
  bool is_required() const { return words.at(0) == "required"; }
  const std::string& plugin() const { return words.at(1); }
  Words arguments() const { return {words.begin() + 2, words.end()}; }
};

// In order, with those that were meant to be read and are not.
std::vector<PluginLine> our_plugstack_lines(const std::string& path);

}  // namespace mpicheck
