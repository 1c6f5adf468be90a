#include "check/program/behind.hpp"

#include <unistd.h>

#include "base/search_path.hpp"
#include "base/system.hpp"
#include "check/program/container.hpp"
#include "check/program/python.hpp"
#include "check/program/python_paths.hpp"
#include "check/program/shell.hpp"
#include "check/program/shell_wrapper.hpp"
#include "check/program/task_number.hpp"
#include "check/program/triage.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

using Sight = Target::Sight;
using Runs = Front::Runs;

// Each word costs a search of PATH, and each candidate a run of the loader.
constexpr size_t most_words = 64;
constexpr size_t most_candidates = 6;

Environment environment_of(const Target& target, Environment env) {
  env.apply(target.edits);
  return env;
}

void look_for_mpi4py(Target& target, const Environment& env) {
  if (!is_python(target.executable)) return;
  target.reads_arguments = true;
  const Words folders = python::package_folders(target.executable, env);
  const std::string module = python::mpi4py_module(folders, env);
  const PythonCode code = module.empty()
                              ? PythonCode{}
                              : PythonCode::read(target.command, folders, python::Role::Program);
  if (code.imports_mpi == PythonCode::Imports::Never) return;
  const bool always = code.imports_mpi == PythonCode::Imports::Always;
  if (target.kind == Target::Kind::Script) {
    target.through.push_back(target.label);
    target.label = target.command[0];
  }
  target.kind = Target::Kind::Executable;
  target.path = target.executable;
  target.elf = ElfFile::open(target.path);
  target.mpi4py = module;
  target.sight = std::max(target.sight, always ? Sight::Written : Sight::Possible);
  if (target.separate_work.empty()) target.separate_work = code.separate_work;
  target.spawn_call = code.spawn_call;
}

// With `separate_work` as a whole clause, and the place of its first argument in its command.
std::pair<Front, size_t> read_front(const Target& target, const Environment& env) {
  Front front;
  if (shell::is_shell(target.executable)) {
    const auto script = shell_text(target.command);
    if (!script) return {{Runs::Never}, 0};
    front = static_cast<Front>(ShellWrapper::read(script->text, env, dir_name(script->name)));
    if (!front.separate_work.empty()) front.separate_work.insert(0, script->name + " ");
    return {front, script->first_argument};
  }
  if (is_python(target.executable)) {
    const PythonCode code = PythonCode::read(
        target.command, python::package_folders(target.executable, env), python::Role::Wrapper);
    return {{code.names_launcher ? Runs::Never : Runs::Perhaps, code.separate_work}, 1};
  }
  const std::string sign = sign_in_tool(ElfFile::open(target.executable)->literals());
  if (!sign.empty()) front.separate_work = target.label + " " + sign;
  if (shares_out_work(target.label)) front.separate_work = target.label + " shares out work";
  return {front, 1};
}

// As `conda run -n NAME` and `conda run -p FOLDER` take it.
std::optional<Edit> conda_environment(const std::string& word, const Target& tool,
                                      const Environment& env) {
  const std::string name = word.substr(word.find('=') + 1);
  for (const std::string& folder :
       {std::string(), dir_name(dir_name(tool.path)) + "/envs/", env.get("HOME") + "/.conda/envs/",
        env.get("MAMBA_ROOT_PREFIX") + "/envs/"}) {
    if (exists(folder + name + "/conda-meta")) return Edit::prepend("PATH", folder + name + "/bin");
  }
  return std::nullopt;
}

std::string program_named(const std::string& word, const Environment& env) {
  std::string path = resolve_like_shell(word, env);
  if (path.empty()) path = "./" + word;  // Debuggers and some profilers look there too.
  return access(path.c_str(), X_OK) == 0 && !exists(path + "/.") ? path : "";
}

// An interpreter's script is its first operand, or follows -e. Other files may be a tool's
// settings.
std::string sign_in_argument(const Words& command, size_t index) {
  const bool is_inline = one_of(command[index - 1], {"-e", "-E"});
  const std::string text =
      is_inline ? command[index] : read_file(command[index], 1 << 16).value_or("");
  const bool is_script = is_inline || index == 1 || starts_with(text, "#!");
  const std::string sign = is_script ? sign_in_script(text) : task_number_in_script(text);
  return sign.empty() ? "" : join({command[is_inline ? 0 : index], sign}, " ");
}

// `inner`, as it is reached through `outer`.
Target behind(const Target& outer, Target inner) {
  inner.through.insert(inner.through.begin(), outer.through.begin(), outer.through.end());
  inner.edits.insert(inner.edits.begin(), outer.edits.begin(), outer.edits.end());
  inner.sight = outer.sight;
  inner.typed_wrappers = outer.typed_wrappers;
  inner.separate_work = outer.separate_work;
  inner.hides_edits = outer.hides_edits;
  inner.reads_arguments = true;
  return inner;
}

class Search {
 public:
  explicit Search(const Environment& env) : env_(env) {}

  std::vector<Target> from(Target target) {
    for (;;) {
      look_for_mpi4py(target, environment_of(target, env_));
      if (found_.empty() || may_use_mpi(target)) found_.push_back(target);
      auto next =
          is_opaque(target) && found_.size() < most_candidates ? next_after(target) : std::nullopt;
      if (!next) return std::move(found_);
      target = std::move(*next);
    }
  }

 private:
  std::optional<Target> next_after(Target outer) {
    const Words command = outer.command;
    if (command.size() < 2 || find_container(command) || clears_environment(command)) {
      return std::nullopt;
    }
    if (found_.size() == 1) found_[0].reads_arguments = true;
    // Scripts are read only if some argument is a program at all.
    Target way = outer;
    if (!next_program(command, 1, way)) return std::nullopt;
    const auto [front, first] = read_front(outer, environment_of(outer, env_));
    if (front.runs == Runs::Never) return std::nullopt;
    extend(outer.edits, front.edits);
    outer.hides_edits |= front.hides_edits;
    if (outer.separate_work.empty()) outer.separate_work = front.separate_work;
    const auto at = next_program(command, first, outer);
    if (!at || ++looked_at_ > most_words) return std::nullopt;
    const bool is_sure = front.runs == Runs::Always && *at == first;
    outer.sight = std::max(outer.sight, is_sure ? Sight::Written : Sight::Possible);
    outer.through.push_back(outer.label);
    return find_behind(outer, {command.begin() + static_cast<ptrdiff_t>(*at), command.end()});
  }

  // Passes over programs that can neither start another nor use MPI, as in `perf stat ./app`.
  std::optional<Target> find_behind(const Target& outer, const Words& command) {
    const Environment env = environment_of(outer, env_);
    Target inner = Target::find(command, env, program_named(command[0], env));
    if (inner.kind == Target::Kind::Launcher) return std::nullopt;
    if (is_opaque(inner) || may_use_mpi(inner)) return behind(outer, std::move(inner));
    Target way = outer;
    const auto at = outer.sight == Sight::Possible ? next_program(command, 1, way) : std::nullopt;
    if (!at || ++looked_at_ > most_words) return std::nullopt;
    return find_behind(way, {command.begin() + static_cast<ptrdiff_t>(*at), command.end()});
  }

  // The words before it may name a conda environment, or a tool's own script.
  std::optional<size_t> next_program(const Words& command, size_t first, Target& way) const {
    Environment env = environment_of(way, env_);
    const bool has_own_script = !shell::is_shell(way.executable) && !is_python(way.executable);
    for (size_t index = first; index < std::min(command.size(), most_words); ++index) {
      const std::string& word = command[index];
      const bool is_script_itself = way.kind == Target::Kind::Script && word == way.path;
      if (!is_script_itself && !starts_with(word, "-") && !program_named(word, env).empty()) {
        return index;
      }
      const bool names_environment =
          one_of(command[index - 1], {"-n", "-p", "--name", "--prefix"}) ||
          starts_with_any(word, {"--name=", "--prefix="});
      if (const auto edit = names_environment ? conda_environment(word, way, env) : std::nullopt) {
        way.edits.push_back(*edit);
        env.apply({*edit});
      } else if (has_own_script && way.separate_work.empty() && !starts_with(word, "-")) {
        way.separate_work = sign_in_argument(command, index);
      }
    }
    return std::nullopt;
  }

  const Environment& env_;
  std::vector<Target> found_;
  size_t looked_at_ = 0;
};

}  // namespace

std::vector<Target> find_candidates(const Words& command, const Environment& env) {
  return Search(env).from(Target::find(command, env));
}

std::vector<Target> named_in_script(const Target& script, const Environment& env) {
  const auto text = shell::is_shell(script.executable) ? shell_text(script.command) : std::nullopt;
  std::vector<Target> named;
  if (!text) return named;
  for (const auto& started : ShellWrapper::read(text->text, environment_of(script, env)).started) {
    Target outer = script;
    outer.sight = Sight::Written;
    outer.through.push_back(script.label);
    extend(outer.edits, started.edits);
    const Environment inner = environment_of(outer, env);
    const std::string path = resolve_like_shell(started.command[0], inner);
    if (path.empty()) continue;
    Target target = behind(outer, Target::find(started.command, inner, path));
    look_for_mpi4py(target, environment_of(target, env));
    if (target.sight == Sight::Written && may_use_mpi(target) && named.size() < most_candidates) {
      named.push_back(std::move(target));
    }
  }
  return named;
}

}  // namespace mpicheck
