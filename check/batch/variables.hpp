// A script's variables, as far as reading it tells them.
#pragma once

#include <map>

#include "check/program/shell.hpp"

namespace mpicheck::batch {

// A word of a command. One that only running the script would tell is kept as written.
struct Argument {
  std::string text;
  bool known = true;
};
using Arguments = std::vector<Argument>;

Arguments known_arguments(const Words& words);
Words texts_of(const Arguments& arguments);

// Throws std::length_error once it has copied 256 MiB of values.
class Variables {
 public:
  explicit Variables(const Environment& inherited);

  // Nothing if it is not set, or if its value is in doubt.
  std::optional<std::string> find(const std::string& name) const;
  Arguments expand(const std::vector<shell::Word>& words) const;
  // Those in doubt have their last known value.
  Environment exported();
  // Of each exported variable that is in doubt, the line that made it so.
  std::map<std::string, int> doubts() const;

  // Without a value, the variable is in doubt from that line on.
  void set(const std::string& name, const std::optional<std::string>& value, int line);
  void assign(const shell::Assignment& assignment, int line);
  void mark_exported(const std::string& name) { change(name, 0).exported = true; }
  void unset(const std::string& name, int line) { change(name, line) = {}; }

  // $1 and on. Nothing if they are not known. Returns the old ones.
  std::optional<Arguments> replace_parameters(std::optional<Arguments> parameters);

  // What is set between these two is undone. If the block may or may not have run, it is left in
  // doubt.
  void enter_block() { undo_.emplace_back(); }
  void leave_block(shell::Block::Kind kind);

 private:
  struct Variable {
    std::optional<std::string> value;
    bool exported = false;
    int doubted_at = 0;  // a line
  };
  struct Change {
    Variable before;
    int line = 0;
  };
  struct Value {
    std::string text;
    int doubted_at = 0;
  };

  void count_copy(size_t bytes);
  Variable& change(const std::string& name, int line);
  std::optional<Value> look_up(const std::string& name) const;
  std::optional<Value> value_of(const shell::Word::Part& part) const;
  std::optional<Words> expand(shell::Word word) const;

  std::map<std::string, Variable> variables_;
  std::optional<Arguments> parameters_;
  std::vector<std::map<std::string, Change>> undo_;
  size_t copied_ = 0;
};

}  // namespace mpicheck::batch
