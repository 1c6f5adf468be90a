#include "check/program/target.hpp"

#include "base/search_path.hpp"
#include "base/system.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

constexpr size_t deepest_nesting = 16;

// The command that the kernel makes of a script; empty if it is none.
Words interpret(const std::string& path, const Words& command) {
  const std::string start = read_file(path, 256).value_or("");
  if (!starts_with(start, "#!")) return {};
  const std::string line = start.substr(2, start.find('\n') - 2);
  Words words = split(line, " \t");
  if (words.empty()) return {};
  words.push_back(path);
  words.insert(words.end(), command.begin() + 1, command.end());
  return words;
}

}  // namespace

Target Target::find(Words command, Environment env, std::string path) {
  Target target;
  std::optional<Target> script;
  if (path.empty()) path = resolve_like_slurm(command[0], env);
  while (target.through.size() < deepest_nesting) {
    target.label = command[0];
    target.path = path.empty() ? command[0] : path;
    target.elf = ElfFile::open(path);
    const bool named_like_launcher = is_mpi_launcher(path) || is_mpi_launcher(real_path(path));
    if (named_like_launcher && exists(path)) {
      target.kind = Kind::Launcher;
      break;
    }
    if (target.elf->state() == ElfFile::State::NotElf) {
      command = interpret(path, command);
      if (command.empty()) break;
      if (!script) script = target;
      script->kind = Kind::Script;
      if (!exists(command[0])) script->missing_interpreter = command[0];
    } else if (!target.elf->good()) {
      break;
    } else if (auto inner = unwrap(command)) {
      target.reads_arguments = true;
      if (!script) ++target.typed_wrappers;
      env.apply(inner->edits);
      extend(target.edits, inner->edits);
      command = std::move(inner->command);
      if (command.empty()) {
        target.kind = Kind::BareWrapper;
        break;
      }
    } else {
      target.kind = Kind::Executable;
      target.executable = path;
      target.command = command;
      break;
    }
    target.through.push_back(target.label);
    path = resolve_like_shell(command[0], env);
  }
  if (!script) return target;
  // As in "#!/usr/bin/env python3" with Windows line ends.
  if (target.kind == Kind::Broken && ends_with(target.label, "\r")) {
    script->missing_interpreter = target.label;
  }
  script->executable = target.executable;
  script->command = target.command;
  script->edits = target.edits;
  return *script;
}

}  // namespace mpicheck
