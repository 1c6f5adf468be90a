#include "check/batch/calls.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "check/batch/options.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck::batch {
namespace {

using shell::Block;
using shell::Command;
using Commands = std::vector<Command>;

constexpr int deepest_call = 8;

std::string as_written(const Command& command) {
  Words words;
  for (const auto& [name, value] : command.assignments) words.push_back(name + "=" + value.written);
  for (const shell::Word& word : command.words) words.push_back(word.written);
  return join(words, " ");
}

bool names_launcher(std::string_view text) {
  return any(split(text, " \t\n\"'`;&|()"), is_launcher_name);
}

// Whether it may start a launcher in a way that is not followed, as xargs and `bash -c` do.
bool may_launch(const Command& command, const Arguments& words) {
  if (words.empty()) return false;
  const std::string first = lower(words[0].text);
  if (!words[0].known && (mentions_launcher(first) || contains(first, "launch"))) return true;
  if (one_of(base_name(first), {"echo", "printf", "which", "type", "command", "hash", "ls", "ldd",
                                "cat", "grep", "pgrep", "readlink", "test", "[", "[[", ":"})) {
    return false;
  }
  return any(words, [](const Argument& word) { return names_launcher(word.text); }) ||
         any(command.redirections, [](auto& text) { return names_launcher(text.written); });
}

// Whether our own environment shows that the command has been run already, or it changes nothing.
bool is_in_effect(const Words& words, const Environment& env) {
  const std::string verb = words.size() > 1 ? words[1] : "";
  if (one_of(words[0], {"conda", "mamba", "micromamba"})) {
    return verb != "activate" ||
           one_of(words.back(), {env.get("CONDA_DEFAULT_ENV"), env.get("CONDA_PREFIX")});
  }
  if (words[0] == "spack") return !one_of(verb, {"load", "unload", "env"});
  if (!one_of(words[0], {"module", "ml"})) return words[0] != "eval";
  const Words loaded = split(env.get("LOADEDMODULES"), ":");
  if (any(words, [](auto& word) { return one_of(word, {"list", "avail", "show", "use"}); })) {
    return true;
  }
  return std::all_of(words.begin() + 1, words.end(), [&](const std::string& word) {
    return one_of(word, {"load", "add", "purge", "--force", "-q", "--quiet"}) ||
           any(loaded, [&](auto& one) { return one == word || starts_with(one, word + "/"); });
  });
}

class Walker {
 public:
  explicit Walker(const Start& start) : inherited_(start.env), variables_(start.env) {
    variables_.set("PWD", start.folder, 0);
    variables_.replace_parameters(start.parameters);
  }

  std::vector<Call> walk_script(std::string_view script) {
    walk(shell::parse(script));
    for (const auto& [name, body] : functions_) {
      if (called_.count(name) != 0) continue;
      for (const Command& command : body) {
        if (!may_launch(command, variables_.expand(command.words))) continue;
        calls_.push_back({command.line, as_written(command),
                          "it is in the function " + name + ", and no call of that was found"});
      }
    }
    std::stable_sort(calls_.begin(), calls_.end(),
                     [](const Call& one, const Call& other) { return one.line < other.line; });
    return std::move(calls_);
  }

 private:
  struct OpenBlock {
    Block block;
    size_t unseen_changes;
  };

  void walk(const Commands& commands) {
    steps_ += commands.size();
    if (steps_ > most_commands) {
      throw std::length_error(fmt::format("it runs more than {} commands", most_commands));
    }
    std::vector<OpenBlock> open;
    int defining = 0;
    for (const Command& command : commands) {
      if (define_function(command, defining)) continue;
      move_to(command.blocks, open);
      const Arguments words = variables_.expand(command.words);
      if (!words.empty() && command.blocks.empty() && one_of(words[0].text, {"exit", "return"})) {
        break;
      }
      follow(command, words);
    }
    move_to({}, open);
  }

  // False unless the command is part of a function's body.
  bool define_function(const Command& command, int& defining) {
    const auto function = std::find_if(command.blocks.begin(), command.blocks.end(),
                                       [](auto& one) { return one.kind == Block::Kind::Function; });
    if (function == command.blocks.end()) return false;
    Commands& body = functions_[function->function];
    if (std::exchange(defining, function->number) != function->number) body.clear();
    body.emplace_back(command).blocks.assign(function + 1, command.blocks.end());
    return true;
  }

  void move_to(const std::vector<Block>& blocks, std::vector<OpenBlock>& open) {
    size_t shared = 0;
    while (shared < std::min(blocks.size(), open.size()) &&
           blocks[shared].number == open[shared].block.number) {
      ++shared;
    }
    for (; open.size() > shared; open.pop_back()) {
      const Block::Kind kind = open.back().block.kind;
      variables_.leave_block(kind);
      if (kind == Block::Kind::Subshell) unseen_changes_.resize(open.back().unseen_changes);
    }
    while (open.size() < blocks.size()) {
      open.push_back({blocks[open.size()], unseen_changes_.size()});
      variables_.enter_block();
    }
  }

  void follow(const Command& command, const Arguments& words) {
    for (const shell::Assignment& assignment : shell::lasting_assignments(command)) {
      variables_.assign(assignment, command.line);
      if (exports_all_) variables_.mark_exported(assignment.name);
    }
    if (words.empty() || change_variables(command, words)) return;
    const std::string& name = words[0].text;
    if (const auto function = functions_.find(name);
        function != functions_.end() && !has(running_, name) && running_.size() < deepest_call) {
      called_.insert(name);
      const auto outer = variables_.replace_parameters(Arguments(words.begin() + 1, words.end()));
      walk_inside(name, Commands(function->second));  // It may define itself anew.
      variables_.replace_parameters(outer);
    } else if (one_of(name, {"cd", "pushd", "popd"})) {
      change_folder(words, command.line);
    } else if (one_of(name, {"source", "."})) {
      if (!read_source(words, command.line)) note_unseen_change(command);
    } else if (!note_launch(command, words)) {
      if (may_launch(command, words)) {
        calls_.push_back(
            {command.line, as_written(command),
             words[0].known ? "it is started through " + name : unknown_word(words[0])});
      } else if (!is_in_effect(texts_of(words), inherited_)) {
        note_unseen_change(command);
      }
    }
  }

  void walk_inside(const std::string& name, const Commands& commands) {
    running_.push_back(name);
    walk(commands);
    running_.pop_back();
  }

  // False unless it is one of the shell's commands for that.
  bool change_variables(const Command& command, const Arguments& words) {
    const Words texts = texts_of(words);
    const std::string& name = texts[0];
    if (name == "shift" || (name == "set" && has(texts, "--"))) {
      auto parameters = variables_.replace_parameters(std::nullopt);
      if (texts == Words{"shift"} && command.blocks.empty() && parameters && !parameters->empty()) {
        variables_.replace_parameters(Arguments(parameters->begin() + 1, parameters->end()));
      }
    } else if (name == "set") {
      exports_all_ = has(texts, "-a") || (exports_all_ && !has(texts, "+a"));
    } else if (one_of(name, {"for", "select"}) && texts.size() > 1) {
      variables_.set(texts[1], std::nullopt, command.line);
    } else if (!one_of(name, {"export", "declare", "typeset", "local", "readonly", "unset", "read",
                              "case"})) {
      return false;
    }
    for (size_t index = 1; index < texts.size(); ++index) {
      const std::string variable = texts[index].substr(0, texts[index].find_first_of("+="));
      if (name == "unset") variables_.unset(variable, command.line);
      if (name == "read") variables_.set(variable, std::nullopt, command.line);
      if (name == "export" || (name == "declare" && has(texts, "-x"))) {
        variables_.mark_exported(variable);
      }
    }
    return true;
  }

  void change_folder(const Arguments& words, int line) {
    const auto old = variables_.find("PWD");
    std::optional<std::string> folder;
    if (words[0].text == "popd") {
      if (!pushed_.empty()) folder = pushed_.back();
      if (!pushed_.empty()) pushed_.pop_back();
    } else if (words.size() == 1 || words.back().text == "-") {
      folder = variables_.find(words.size() == 1 ? "HOME" : "OLDPWD");
    } else if (words.back().known) {
      folder = path_from(old, words.back().text);
    }
    if (words[0].text == "pushd") pushed_.push_back(old);
    variables_.set("OLDPWD", old, line);
    variables_.set("PWD", folder, line);
  }

  // Its commands count as standing on the line that reads it.
  bool read_source(const Arguments& words, int line) {
    if (words.size() != 2 || !words[1].known || running_.size() >= deepest_call) return false;
    const auto path = path_from(variables_.find("PWD"), words[1].text);
    // The system's own files are long, and mostly define `module`.
    if (!path || has(running_, *path) || starts_with(*path, "/etc/")) return false;
    if (enter_venv(*path, line)) return true;
    const auto text = read_file(*path, largest_script + 1);
    if (!text || text->size() > largest_script) return false;
    Commands commands = shell::parse(*text);
    for (Command& command : commands) command.line = line;
    walk_inside(*path, commands);
    return true;
  }

  // The conditions in a Python environment's own script would leave PATH in doubt.
  bool enter_venv(const std::string& script, int line) {
    const std::string bin = dir_name(script);
    const auto path = variables_.find("PATH");
    if (base_name(script) != "activate" || !exists(bin + "/../pyvenv.cfg") || !path) return false;
    variables_.set("PATH", bin + ":" + *path, line);
    variables_.set("VIRTUAL_ENV", dir_name(bin), line);
    variables_.unset("PYTHONHOME", line);
    return true;
  }

  void note_unseen_change(const Command& command) {
    constexpr size_t most_told = 8;
    if (unseen_changes_.size() == most_told) return;
    unseen_changes_.push_back(fmt::format("{} (line {})", as_written(command), command.line));
  }

  // False unless the command is a launcher, perhaps behind wrappers.
  bool note_launch(const Command& command, Arguments words) {
    Edits edits;
    while (!words.empty() && !(words[0].known && is_launcher_name(words[0].text))) {
      size_t rest = words.size() - 1;
      if (!one_of(words[0].text, {"exec", "command", "eval"})) {
        const auto inner = unwrap(texts_of(words));
        if (!inner) return false;
        extend(edits, inner->edits);
        rest = inner->command.size();
      }
      words.erase(words.begin(), words.end() - static_cast<ptrdiff_t>(rest));
    }
    if (words.empty()) return false;
    variables_.enter_block();
    for (const shell::Assignment& assignment : command.assignments) {
      variables_.assign(assignment, command.line);
      variables_.mark_exported(assignment.name);
    }
    for (const Edit& edit : edits) {
      const bool known = !contains(edit.value, "$") && !contains(edit.value, "`");
      variables_.set(edit.name, known ? std::optional(edit.value) : std::nullopt, command.line);
      variables_.mark_exported(edit.name);
      if (edit.kind == Edit::Kind::Unset) variables_.unset(edit.name, command.line);
    }
    calls_.push_back({command.line, as_written(command), "", std::move(words),
                      variables_.exported(), variables_.find("PWD"), variables_.doubts(),
                      unseen_changes_});
    variables_.leave_block(Block::Kind::Subshell);
    return true;
  }

  Environment inherited_;
  Variables variables_;
  bool exports_all_ = false;
  std::vector<std::optional<std::string>> pushed_;
  Words unseen_changes_;
  std::map<std::string, Commands> functions_;
  std::set<std::string> called_;
  Words running_;  // the functions and files that are being followed
  size_t steps_ = 0;
  std::vector<Call> calls_;
};

}  // namespace

bool is_launcher_name(std::string_view path) {
  const std::string_view file = base_name(path);
  const std::string_view stem = file.substr(0, file.find('.'));
  const std::string_view suffix = file.substr(stem.size());
  return file == "srun" || (one_of(stem, {"mpirun", "mpiexec", "orterun", "prterun"}) &&
                            one_of(suffix, {"", ".hydra", ".mpich", ".openmpi"}));
}

bool mentions_launcher(std::string_view text) {
  return contains(text, "srun") || contains(text, "mpirun") || contains(text, "mpiexec");
}

std::vector<Call> find_calls(std::string_view script, const Start& start) {
  return Walker(start).walk_script(script);
}

std::optional<std::string> path_from(const std::optional<std::string>& folder,
                                     const std::string& path) {
  if (!folder && !starts_with(path, "/")) return std::nullopt;
  std::string whole = (std::filesystem::path(folder.value_or("/")) / path).lexically_normal();
  if (whole.size() > 1 && ends_with(whole, "/")) whole.pop_back();
  return whole;
}

}  // namespace mpicheck::batch
