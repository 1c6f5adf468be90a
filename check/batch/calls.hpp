// The calls of srun, mpirun and mpiexec in a script, found without running it.
#pragma once

#include "check/batch/variables.hpp"

namespace mpicheck::batch {

constexpr size_t largest_script = 1 << 20;
constexpr size_t most_commands = 20000;

struct Call {
  int line = 0;
  std::string written;
  std::string obstacle;  // why the rest is not known; empty if it is

  Arguments words;  // from the launcher on
  Environment env;
  std::optional<std::string> folder;
  std::map<std::string, int> doubted_variables;  // see Variables::doubts
  Words unseen_changes;                          // such as "module load gcc (line 5)"
};

struct Start {
  Environment env;
  std::string folder;
  std::optional<Arguments> parameters;
};

bool is_launcher_name(std::string_view path);
bool mentions_launcher(std::string_view text);  // even inside a word

// Follows assignments, cd, functions and sourced files. Throws std::length_error past
// `most_commands`.
std::vector<Call> find_calls(std::string_view script, const Start& start);

// `path` as seen from `folder`, by its text alone, since a script may yet make the folder.
std::optional<std::string> path_from(const std::optional<std::string>& folder,
                                     const std::string& path);

}  // namespace mpicheck::batch
