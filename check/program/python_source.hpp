// The statements of a Python file, as far as they can be told without Python.
#pragma once

#include "base/text.hpp"

namespace mpicheck::python {

struct Token {
  enum class Kind { Name, String, Sign };
  Kind kind = Kind::Sign;
  std::string_view text;  // of a string, without its quotes

  bool is(std::string_view word) const { return kind != Kind::String && text == word; }
};

// `if x: y` is two statements. The names in the braces of an f-string follow that string.
struct Statement {
  std::vector<Token> tokens;  // never empty
  bool always = true;         // outside any block but try, with and if __name__ == "__main__"
};

// The result points into `source`.
std::vector<Statement> parse(std::string_view source);

struct Import {
  std::string module;  // with a dot in front for each level of a relative import
  bool always = true;
};

// `from a import b` counts as a.b, since b may be a module.
std::vector<Import> imports_in(const std::vector<Statement>& statements);

}  // namespace mpicheck::python
