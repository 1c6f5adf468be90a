// The commands in the text of a shell script, read without running anything.
#pragma once

#include "base/environment.hpp"

namespace mpicheck::shell {

struct Word {
  struct Part {
    enum class Kind {
      Text,
      Variable,  // $name, ${name}, $1 or $@; `text` is the name
      Computed,  // any other expansion, or a wildcard; `text` is as written
    };
    Kind kind = Kind::Text;
    std::string text;
    bool quoted = false;
  };
  std::vector<Part> parts;
  std::string written;

  // The words that it becomes, if `known` holds every variable in it. "@" is never known.
  std::optional<Words> expand(const Environment& known) const;
  // As one word, in the way of an assignment's value.
  std::optional<std::string> value(const Environment& known = {}) const;
};

struct Assignment {
  std::string name;
  Word value;
};

// A stretch of commands that run together, if they run at all.
struct Block {
  enum class Kind {
    Branch,    // one arm of an if or case, a loop, or what follows && or ||
    Subshell,  // what it sets is forgotten at its end
    Function,
  };
  Kind kind = Kind::Branch;
  int number = 0;        // no other block has it
  std::string function;  // the name
};

// One simple command. `for NAME in ...` and `case WORD` are commands too, with those first words.
struct Command {
  int line = 1;
  // Where it runs: 0 for always, and else a number for the outermost if, case, loop, function or
  // && and || list that it belongs to.
  int branch = 0;
  std::vector<Block> blocks;    // those around it, the outermost first
  bool is_substituted = false;  // it stands inside $(...) or backquotes
  bool reads_pipe = false;
  bool in_background = false;
  std::vector<Assignment> assignments;  // those in front of the words
  std::vector<Word> words;
  std::vector<Word> redirections;  // their files, and the text of here-documents
};

// In the order of the text. Malformed text gives as much as can be read. CRLF counts as LF.
// Reading stops at a block inside 32 others.
std::vector<Command> parse(std::string_view text);

// The assignments that a command makes for the rest of the script, as in `A=1` and `export A=1`.
std::vector<Assignment> lasting_assignments(const Command& command);

// sh, bash, dash, ksh or zsh.
bool is_shell(std::string_view path);

}  // namespace mpicheck::shell
