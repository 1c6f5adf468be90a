// Follows the task's number through a shell script, to see if it decides more than binding.
#pragma once

#include <map>

#include "check/program/shell.hpp"

namespace mpicheck {

namespace shell {
// It holds one of the script's own arguments, as "$@" and $1 do.
bool passes_arguments(const Word& word);
// The command starts no program. `exec`, `command` and `time` do.
bool is_builtin_or_test(std::string_view name);
}  // namespace shell

class ShellFarm {
 public:
  // Give it each command in the order of the text.
  void read(const shell::Command& command);

  // Why the tasks may do separate work, as in "uses SLURM_PROCID"; else empty.
  const std::string& sign() const { return sign_; }
  bool is_numbered(std::string_view variable) const;

 private:
  // How a value can differ from task to task.
  struct Origin {
    enum class Kind { Same, Unknown, TaskNumber };
    Kind kind = Kind::Same;
    std::string source;

    void add(const Origin& other) {
      if (other.kind > kind) *this = other;
    }
  };

  Origin origin_of(std::string_view name) const;
  Origin origin_of(const shell::Word& word) const;
  Origin origin_of(const std::vector<shell::Word>& words, size_t first = 0) const;
  void assign(const shell::Assignment& assignment, Origin around, bool is_exported);
  void run(const shell::Command& command, const Origin& around);
  void run_builtin(const shell::Command& command, const Origin& around);
  void print(const shell::Command& command, Origin origin);
  void count_start(const shell::Command& command);
  void suspect(const Origin& origin, Origin::Kind from);

  std::map<std::string, Origin, std::less<>> variables_;
  std::map<int, Origin> branches_;  // what decides whether each runs
  Origin substituted_;              // of the $(...) that the next command holds
  Origin printed_;  // of what may yet be caught by a pipe, or by a group's redirection
  int starts_ = 0;
  bool has_background_ = false;
  bool exports_all_ = false;
  std::string sign_;
};

}  // namespace mpicheck
