// Where a launcher's options end and its program begins.
#pragma once

#include "check/batch/variables.hpp"

namespace mpicheck::batch {

struct Option {
  std::string name;  // the long one, without dashes
  Arguments values;
};

// One program of a command line; a colon stands between two.
struct Segment {
  std::vector<Option> options;
  Arguments command;

  // The last of that name.
  const Option* option(std::initializer_list<std::string_view> names) const;
};

struct CommandLine {
  std::vector<Segment> segments;
  std::string obstacle;  // why it cannot be read; empty if it can
};

// Both take the words after the launcher's name. sbatch has srun's form.
CommandLine read_srun_line(const Arguments& words);
CommandLine read_mpirun_line(const Arguments& words);

// The options of a script's #SBATCH lines. They are read as far as they are understood.
Segment read_directives(std::string_view script);

std::string unknown_word(const Argument& word);

}  // namespace mpicheck::batch
