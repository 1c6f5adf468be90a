#include "check/program/python_farm.hpp"

#include <map>

#include "check/program/task_number.hpp"

namespace mpicheck::python {
namespace {

using Tokens = std::vector<Token>;
using Kind = Token::Kind;

// These only hand a value on, or show it.
bool is_passive(std::string_view function) {
  return one_of(function, {"", "int", "str", "get", "getenv", "len", "min", "max", "format", "join",
                           "print", "info", "debug"});
}

// The functions whose arguments hold a token. Brackets that call nothing have no name.
std::vector<std::string_view> calls_around(const Tokens& tokens, size_t at) {
  std::vector<std::string_view> calls;
  for (size_t index = 0; index < at; ++index) {
    if (tokens[index].is(")") && !calls.empty()) calls.pop_back();
    if (!tokens[index].is("(")) continue;
    const bool is_call = index > 0 && tokens[index - 1].kind == Kind::Name;
    const bool is_stream = index > 2 && starts_with(tokens[index - 3].text, "std");
    calls.push_back(is_call && !is_stream ? tokens[index - 1].text : "");
  }
  return calls;
}

// Where the value of an assignment begins; 0 for any other statement.
size_t value_start(const Tokens& tokens) {
  for (size_t index = 1; index < tokens.size() && !tokens[index].is("("); ++index) {
    if (tokens[index].is("=")) return index + 1;
  }
  return 0;
}

bool only_asks_if_set(const Tokens& tokens, size_t at) {
  return tokens[at].kind == Kind::String && at + 1 < tokens.size() &&
         (tokens[at + 1].is("in") || tokens[at + 1].is("not"));
}

class Follower {
 public:
  // False if the token at `at`, which holds the task's number, decides what the task does.
  bool is_harmless(const Tokens& tokens, size_t at, std::string_view source) {
    const auto calls = calls_around(tokens, at);
    const auto binds = [](std::string_view name) { return is_about_binding(name); };
    if (only_asks_if_set(tokens, at) || any(calls, binds)) return true;
    const size_t value = value_start(tokens);
    if (at < value) return at + 2 == value;  // It is set anew, rather than used as an index.
    const Tokens left(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(value));
    const bool sets_binding = any(left, [&](const Token& token) { return binds(token.text); });
    if (!std::all_of(calls.begin(), calls.end(), is_passive)) return false;
    if (value == 2) {
      numbered_.emplace(tokens[0].text, source);
      return true;
    }
    if (value > 0) return sets_binding;
    const bool is_output =
        tokens[0].is("print") || tokens[0].is("sys") || starts_with(tokens[0].text, "log");
    return is_output && !any(tokens, [](const Token& token) { return token.is("open"); });
  }

  std::string_view source_of(const Tokens& tokens, size_t at) const {
    const Token& token = tokens[at];
    if (token.kind == Kind::Sign) return "";
    if (is_task_number(token.text)) return token.text;
    // For a shell, or for expandvars. A statement that is only a string is documentation.
    if (token.kind == Kind::String && tokens.size() > 1 && contains(token.text, "$")) {
      const auto names = names_in(token.text);
      const auto number = std::find_if(names.begin(), names.end(), is_task_number);
      if (number != names.end()) return *number;
    }
    const bool is_variable = token.kind == Kind::Name && (at == 0 || !tokens[at - 1].is("."));
    const auto known = is_variable ? numbered_.find(token.text) : numbered_.end();
    return known == numbered_.end() ? "" : known->second;
  }

  const auto& numbered() const { return numbered_; }

 private:
  std::map<std::string_view, std::string_view> numbered_;  // variables, and where each has it from
};

// Signs other than the task's number.
std::string other_sign(const std::vector<Statement>& statements, Role role) {
  std::string_view own_value;
  bool moves = false;
  bool follows_try = false;
  for (const Statement& statement : statements) {
    for (const Token& token : statement.tokens) {
      const std::string_view name = token.kind == Kind::Name ? token.text : "";
      // Each of these fails in all tasks but one, which then has the case.
      const bool claims = follows_try && one_of(name, {"mkdir", "rename", "link", "symlink"});
      const bool is_sure =
          one_of(name, {"flock", "lockf", "O_EXCL", "Pool", "ProcessPoolExecutor"});
      if (claims || is_sure || (role == Role::Wrapper && sets_task_apart(name))) {
        return "uses " + std::string(name);
      }
      moves |= name == "chdir";
      if (one_of(name, {"mkdtemp", "TemporaryDirectory", "getpid", "gethostname", "uuid"})) {
        own_value = name;
      }
    }
    follows_try = statement.tokens[0].is("try");
  }
  return moves && !own_value.empty() ? "uses chdir and " + std::string(own_value) : "";
}

}  // namespace

std::string separate_work_in(const std::vector<Statement>& statements, Role role) {
  constexpr size_t longest_statement = 1000;
  Follower follower;
  std::map<std::string_view, size_t> mentions;
  for (const Statement& statement : statements) {
    const Tokens& tokens = statement.tokens;
    for (size_t at = 0; at < tokens.size(); ++at) {
      const std::string_view source = follower.source_of(tokens, at);
      if (source.empty()) continue;
      ++mentions[tokens[at].text];
      if (at > longest_statement || !follower.is_harmless(tokens, at, source)) {
        return "uses " + std::string(source);
      }
    }
  }
  // A number that is kept and never used here is for another module, or for a function above.
  for (const auto& [variable, source] : follower.numbered()) {
    if (mentions.count(variable) == 0 && !is_about_binding(variable)) {
      return "uses " + std::string(source);
    }
  }
  return role == Role::Tool ? "" : other_sign(statements, role);
}

}  // namespace mpicheck::python
