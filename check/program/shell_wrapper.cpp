#include "check/program/shell_wrapper.hpp"

#include <elf.h>

#include "base/system.hpp"
#include "check/program/container.hpp"
#include "check/program/shell.hpp"
#include "check/program/shell_farm.hpp"
#include "check/program/task_number.hpp"
#include "check/program/variables.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

using shell::Command;

constexpr size_t most_started = 32;
constexpr int most_sourced = 8;
constexpr int most_helpers = 64;
constexpr size_t longest_helper = 1 << 16;

class Reader {
 public:
  Reader(Environment env, std::string folder) : known_(std::move(env)), folder_(std::move(folder)) {
    result_.runs = Front::Runs::Never;
  }

  ShellWrapper read(std::string_view text) {
    read_all(text);
    if (leaves_server_) result_.runs = Front::Runs::Never;
    if (!farm_.sign().empty()) result_.separate_work = farm_.sign();
    return result_;
  }

 private:
  void read_all(std::string_view text) {
    for (const Command& command : shell::parse(text)) {
      farm_.read(command);
      for (const auto& assignment : shell::lasting_assignments(command)) {
        assign(assignment, command.branch == 0 && !command.is_substituted);
      }
      if (!command.words.empty()) run(command);
    }
  }

  void assign(const shell::Assignment& assignment, bool always) {
    if (shell::passes_arguments(assignment.value)) raise_to(Front::Runs::Perhaps);
    // A list such as LD_LIBRARY_PATH is often extended before it is set.
    const bool may_be_unset = can_change_facts(assignment.name) && !result_.hides_edits;
    if (may_be_unset) known_.apply({Edit::set_default(assignment.name, "")});
    const auto value = always ? assignment.value.value(known_) : std::nullopt;
    const bool differs_by_task = any(
        assignment.value.parts, [this](const auto& part) { return farm_.is_numbered(part.text); });
    edit(value && !differs_by_task ? Edit::set(assignment.name, *value)
                                   : Edit::unset(assignment.name),
         value.has_value());
  }

  void edit(const Edit& edit, bool is_certain) {
    known_.apply({edit});
    leaves_server_ |= edit.kind == Edit::Kind::Unset && starts_with(edit.name, "PMI");
    if (!can_change_facts(edit.name) || result_.runs == Front::Runs::Always) return;
    if (is_certain) {
      result_.edits.push_back(edit);
    } else {
      result_.hides_edits = true;
    }
  }

  void run(const Command& command) {
    const std::string& name = command.words[0].written;
    const bool always = command.branch == 0 && !command.is_substituted && !may_have_left_;
    const Words written = written_words(command);
    if (shell::is_builtin_or_test(name)) {
      run_builtin(command, written, always);
      // It may keep the arguments in a variable, and run that.
      if (any(command.words, shell::passes_arguments)) raise_to(Front::Runs::Perhaps);
      return;
    }
    if (any(written, is_mpi_launcher) || find_container(written)) {
      leaves_server_ = true;
      return;
    }
    leaves_server_ |= clears_environment(written);
    if (result_.runs == Front::Runs::Never) read_helpers(command);
    result_.hides_edits |= one_of(name, {"module", "ml", "spack", "conda", "mamba", "micromamba"});
    if (any(command.words, shell::passes_arguments)) {
      pass_arguments(command, always);
    } else if (always && !result_.hides_edits && !has_moved_ && !leaves_server_) {
      note_started(command);
    }
  }

  void run_builtin(const Command& command, const Words& written, bool always) {
    const std::string& name = written[0];
    if (name == "unset") {
      for (size_t index = 1; index < written.size(); ++index) {
        const auto variable = command.words[index].value();
        leaves_server_ |= !variable;
        if (variable) edit(Edit::unset(*variable), always);
      }
    } else if (one_of(name, {"source", "."}) && written.size() > 1) {
      const auto text = ++sourced_ <= most_sourced ? file_named(command.words[1]) : std::nullopt;
      result_.hides_edits = true;
      if (text) read_all(*text);
      if (!text && always) result_.separate_work = "reads " + written[1] + ", which is not known";
    }
    result_.hides_edits |= name == "eval";
    has_moved_ |= one_of(name, {"cd", "pushd"});
    const bool is_failure = written.size() > 1 && to_number(written[1]).value_or(0) != 0;
    may_have_left_ |= (name == "exit" && !is_failure) || one_of(name, {"shift", "getopts"}) ||
                      (name == "set" && has(written, "--"));
  }

  // A computed name is most often that of the script's own folder, and then a fixed one.
  std::optional<std::string> file_named(const shell::Word& word) const {
    if (const auto path = word.value(known_)) return read_file(*path, longest_helper);
    const shell::Word::Part& last = word.parts.back();
    const bool is_fixed = last.kind == shell::Word::Part::Kind::Text && starts_with(last.text, "/");
    return is_fixed ? read_file(folder_ + last.text, longest_helper) : std::nullopt;
  }

  // Another script may pick the task's case, or write its input. It is the first word, or follows
  // its interpreter.
  void read_helpers(const Command& command) {
    for (size_t index = 0; index < std::min<size_t>(2, command.words.size()); ++index) {
      const shell::Word& word = command.words[index];
      if (!result_.separate_work.empty() || ++helpers_ > most_helpers) return;
      const std::string text = file_named(word).value_or("");
      const std::string sign = starts_with(text, ELFMAG) ? "" : task_number_in_script(text);
      if (!sign.empty()) {
        result_.separate_work = join({"calls", word.written + ", which", sign}, " ");
      }
    }
  }

  void pass_arguments(const Command& command, bool always) {
    for (const auto& assignment : command.assignments) assign(assignment, always);
    // Whatever stands before the arguments must be known to run them.
    const auto first =
        std::find_if(command.words.begin(), command.words.end(), shell::passes_arguments);
    Words rest;
    for (auto word = command.words.begin(); word != first; ++word) {
      rest.push_back(word->value(known_).value_or(word->written));
    }
    rest.emplace_back("program");
    if (rest[0] == "exec") rest.erase(rest.begin());
    while (rest.size() > 1) {
      auto inner = unwrap(rest);
      if (!inner) break;
      for (const Edit& one : inner->edits) edit(one, always && !contains(one.value, "$"));
      rest = std::move(inner->command);
    }
    result_.hides_edits |= rest.size() > 1 && base_name(rest[0]) == "env";
    const bool passes_all = one_of(first->written, {"\"$@\"", "$@", "$*", "\"${@}\"", "${@}"});
    raise_to(always && passes_all && rest.size() == 1 ? Front::Runs::Always : Front::Runs::Perhaps);
  }

  void note_started(const Command& command) {
    Words words;
    for (const shell::Word& word : command.words) {
      const auto expanded = word.expand(known_);
      if (!expanded) break;
      extend(words, *expanded);
    }
    if (!words.empty() && words[0] == "exec") words.erase(words.begin());
    const bool sets_own =
        any(command.assignments, [](auto& one) { return can_change_facts(one.name); });
    if (words.empty() || sets_own || result_.started.size() == most_started) return;
    result_.started.push_back({words, result_.edits});
  }

  static Words written_words(const Command& command) {
    Words words;
    for (const shell::Word& word : command.words) {
      words.push_back(word.value().value_or(word.written));
    }
    return words;
  }

  void raise_to(Front::Runs runs) { result_.runs = std::max(result_.runs, runs); }

  Environment known_;
  std::string folder_;
  ShellFarm farm_;
  ShellWrapper result_;
  int sourced_ = 0;
  int helpers_ = 0;
  bool leaves_server_ = false;  // for an mpirun of its own, or by removing the variables
  bool has_moved_ = false;      // to another folder
  bool may_have_left_ = false;  // or changed its arguments
};

// The word after the text becomes $0, which is as good as an argument if the text uses it.
ShellText inline_text(const Words& command, size_t index) {
  ShellText script{command[0] + " -c", command[index], index + 2};
  for (size_t at = 0; (at = script.text.find("$0", at)) != std::string::npos;) {
    script.text[++at] = '1';
    script.first_argument = index + 1;
  }
  return script;
}

}  // namespace

ShellWrapper ShellWrapper::read(std::string_view text, const Environment& env,
                                const std::string& folder) {
  return Reader(env, folder).read(text);
}

std::optional<ShellText> shell_text(const Words& command) {
  bool is_inline = false;
  for (size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    if (!starts_with_any(word, {"-", "+"})) {
      if (is_inline) return inline_text(command, index);
      const auto text = read_file(word);
      return text ? std::optional(ShellText{word, *text, index + 1}) : std::nullopt;
    }
    if (starts_with(word, "--")) continue;
    is_inline |= contains(word, "c");
    if (ends_with(lower(word), "o")) ++index;
  }
  return std::nullopt;
}

}  // namespace mpicheck
