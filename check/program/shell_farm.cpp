#include "check/program/shell_farm.hpp"

#include <utility>

#include "check/program/task_number.hpp"

namespace mpicheck {
namespace {

using shell::Command;
using shell::Word;
using Part = Word::Part;

bool is_test(std::string_view name) {
  return one_of(name, {"[", "[[", "test", "case"}) || starts_with(name, "((");
}

bool binds(std::string_view command) {
  return starts_with_any(base_name(command),
                         {"numactl", "taskset", "hwloc-bind", "likwid-pin", "nvidia-", "rocm-smi"});
}

// Its output is the same in every task, unless its arguments differ.
bool is_steady(std::string_view command) {
  return one_of(base_name(command),
                {"dirname", "basename", "readlink", "realpath", "pwd", "cd", "which", "command",
                 "echo", "printf", "expr", "bc", "seq", "nproc", "cut", "tr", "awk", "sed", "wc"});
}

}  // namespace

bool shell::passes_arguments(const Word& word) {
  return any(word.parts, [](const Part& part) {
    const size_t at = part.kind == Part::Kind::Computed && starts_with(part.text, "${") ? 2 : 0;
    const bool is_parameter = part.kind == Part::Kind::Variable || at > 0;
    return is_parameter && part.text.size() > at &&
           contains("@*123456789", part.text.substr(at, 1));
  });
}

bool shell::is_builtin_or_test(std::string_view name) {
  return is_test(name) ||
         one_of(name, {"echo",  "printf", "export", "local",   "readonly", "declare", "typeset",
                       "unset", "set",    "shift",  "getopts", "source",   ".",       "eval",
                       "cd",    "pushd",  "popd",   "exit",    "return",   "for",     "read",
                       "let",   "trap",   "ulimit", "umask",   "wait",     "true",    ":"});
}

bool ShellFarm::is_numbered(std::string_view variable) const {
  return origin_of(variable).kind == Origin::Kind::TaskNumber;
}

ShellFarm::Origin ShellFarm::origin_of(std::string_view name) const {
  if (is_task_number(name)) return {Origin::Kind::TaskNumber, std::string(name)};
  if (one_of(name, {"RANDOM", "SRANDOM"})) {
    return {Origin::Kind::TaskNumber, "$" + std::string(name)};
  }
  if (one_of(name, {"$", "BASHPID", "HOSTNAME"})) {
    return {Origin::Kind::Unknown, "$" + std::string(name)};
  }
  const auto variable = variables_.find(name);
  return variable == variables_.end() ? Origin{} : variable->second;
}

ShellFarm::Origin ShellFarm::origin_of(const Word& word) const {
  Origin origin;
  for (const Part& part : word.parts) {
    if (part.kind == Part::Kind::Variable) origin.add(origin_of(part.text));
    if (part.kind == Part::Kind::Computed && starts_with_any(part.text, {"$(", "`"})) {
      origin.add(substituted_);
    }
    // Quoted text may be a script for another shell, or for awk.
    for (const std::string_view name : names_in(part.text)) {
      if (part.kind == Part::Kind::Computed || is_task_number(name)) origin.add(origin_of(name));
    }
  }
  return origin;
}

ShellFarm::Origin ShellFarm::origin_of(const std::vector<Word>& words, size_t first) const {
  Origin origin;
  for (size_t index = first; index < words.size(); ++index) origin.add(origin_of(words[index]));
  return origin;
}

void ShellFarm::suspect(const Origin& origin, Origin::Kind from) {
  if (origin.kind >= from && sign_.empty()) sign_ = "uses " + origin.source;
}

void ShellFarm::read(const Command& command) {
  if (command.is_substituted) {
    const bool is_unknown = !command.words.empty() && !is_steady(command.words[0].written);
    if (is_unknown) {
      substituted_.add({Origin::Kind::Unknown, "$(" + command.words[0].written + ")"});
    }
    return;
  }
  // A test in front of && or || is not yet part of the branch that it decides.
  const Origin last_test = std::exchange(branches_[0], {});
  if (command.branch != 0) branches_[command.branch].add(last_test);
  const Origin around = branches_[command.branch];
  const bool exports =
      !command.words.empty() && one_of(command.words[0].written, {"export", "declare", "typeset"});
  for (const auto& assignment : shell::lasting_assignments(command)) {
    assign(assignment, around, exports || exports_all_);
  }
  if (command.words.empty() && !command.redirections.empty()) {
    printed_.add(origin_of(command.redirections));
  }
  const bool catches_output =
      command.reads_pipe || (command.words.empty() && !command.redirections.empty());
  if (catches_output && starts_ == 0) suspect(printed_, Origin::Kind::TaskNumber);
  if (!command.words.empty()) {
    for (const auto& assignment : command.assignments) assign(assignment, around, true);
    shell::is_builtin_or_test(command.words[0].written) ? run_builtin(command, around)
                                                        : run(command, around);
  }
  substituted_ = {};
}

void ShellFarm::assign(const shell::Assignment& assignment, Origin around, bool is_exported) {
  const Words words = split(assignment.value.written, " \"'(");
  if (!words.empty() && binds(words[0])) return;
  around.add(origin_of(assignment.value));
  variables_[assignment.name].add(around);
  if (is_exported && !is_about_binding(assignment.name)) suspect(around, Origin::Kind::TaskNumber);
}

void ShellFarm::run_builtin(const Command& command, const Origin& around) {
  const std::vector<Word>& words = command.words;
  const std::string& name = words[0].written;
  Origin origin = origin_of(words);
  origin.add(around);
  if (is_test(name)) {
    const bool asks_if_set = words.size() <= 4 && any(words, [](const Word& word) {
                               return one_of(word.written, {"-z", "-n", "-v"});
                             });
    if (!asks_if_set) branches_[command.branch].add(origin_of(words));
    const auto names = names_in(name);  // of arithmetic, which may assign to the first
    if (starts_with(name, "((") && !names.empty()) variables_[std::string(names[0])].add(origin);
  } else if (one_of(name, {"for", "read", "let"})) {
    origin.add({Origin::Kind::Unknown, "a list of cases"});
    origin.add(origin_of(command.redirections));
    for (size_t index = 1;
         index < (name == "for" ? std::min<size_t>(2, words.size()) : words.size()); ++index) {
      variables_[words[index].written.substr(0, words[index].written.find('='))].add(origin);
    }
  } else if (one_of(name, {"cd", "pushd"})) {
    suspect(origin, Origin::Kind::Unknown);
  } else if (name == "export") {
    for (const Word& word : words) {
      if (!is_about_binding(word.written)) {
        suspect(origin_of(word.written), Origin::Kind::TaskNumber);
      }
    }
  } else if (one_of(name, {"echo", "printf"})) {
    print(command, origin);
  } else if (one_of(name, {"set", "shift", "source", ".", "eval", "exit", "return"})) {
    exports_all_ |= name == "set" && words.size() > 1 && starts_with(words[1].written, "-") &&
                    contains(words[1].written, "a");
    suspect(origin, Origin::Kind::TaskNumber);
  }
}

void ShellFarm::print(const Command& command, Origin origin) {
  const std::vector<Word>& words = command.words;
  if (words.size() > 2 && words[1].written == "-v") return variables_[words[2].written].add(origin);
  const auto is_file = [](const Word& word) {
    return !one_of(word.written, {"1", "2", "/dev/stderr", "/dev/null"});
  };
  origin.add(origin_of(command.redirections));
  if (any(command.redirections, is_file)) suspect(origin, Origin::Kind::TaskNumber);
  if (command.redirections.empty()) printed_.add(origin);
}

// One program in the background is how scripts pass signals on.
void ShellFarm::count_start(const Command& command) {
  const bool may_overlap = has_background_ || (command.in_background && command.branch != 0);
  if (may_overlap && sign_.empty()) sign_ = "runs several programs at once";
  has_background_ |= command.in_background;
  ++starts_;
}

void ShellFarm::run(const Command& command, const Origin& around) {
  const std::vector<Word>& words = command.words;
  const bool starts_program = any(words, shell::passes_arguments);
  Origin origin = origin_of(command.redirections);
  // Up to the script's own arguments, the words of a binding tool may say what they like.
  bool is_binding = false;
  bool only_binds = false;
  for (const Word& word : words) {
    const std::string& text = word.written;
    is_binding = binds(text) || (is_binding && !shell::passes_arguments(word));
    only_binds |= is_binding && !starts_program;
    const bool sets_binding =
        contains(text, "=") && is_about_binding(text.substr(0, text.find('=')));
    if (!is_binding && !sets_binding) origin.add(origin_of(word));
    if (shares_out_work(text) && sign_.empty()) sign_ = "uses " + text;
  }
  if (!only_binds && !one_of(words[0].written, {"sleep", "mkdir"})) origin.add(around);
  if (starts_program) count_start(command);
  suspect(origin, starts_program ? Origin::Kind::Unknown : Origin::Kind::TaskNumber);
  // It fails in every task but the first, which is how scripts lock.
  const auto is_option = [](const Word& word) { return starts_with(word.written, "-"); };
  if (words[0].written == "mkdir" && !any(words, is_option) && sign_.empty()) {
    sign_ = "claims a folder with mkdir";
  }
}

}  // namespace mpicheck
