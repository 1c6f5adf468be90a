// `mpi-check inspect`: tells what kind of thing it is asked about.
#include <sys/stat.h>
#include <unistd.h>

#include "base/search_path.hpp"
#include "check/batch/calls.hpp"
#include "prolog/validator/inspect/describe.hpp"
#include "prolog/validator/inspect/subjects.hpp"

namespace mpicheck::validator {
namespace {

bool is_folder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// A bare name is a program on PATH before it is a folder.
bool names_folder(const std::string& word, const Environment& env) {
  return is_folder(word) && (contains(word, "/") || resolve_like_shell(word, env).empty());
}

// The command as it was probably meant; empty unless an option of ours follows the program.
std::string with_options_first(const Words& command) {
  Words ours = {"mpi-check", "inspect"};
  Words theirs;
  for (size_t index = 0; index < command.size(); ++index) {
    const std::string& word = command[index];
    const bool takes_value = one_of(word, {"--mpi", "--tasks-per-node"});
    const bool is_ours = takes_value || one_of(word, {"--json", "--symbols"}) ||
                         starts_with_any(word, {"--mpi=", "--tasks-per-node="});
    (is_ours ? ours : theirs).push_back(word);
    if (takes_value && index + 1 < command.size()) ours.push_back(command[++index]);
  }
  if (theirs.size() == command.size()) return "";
  extend(ours, theirs);
  return shell_words(ours);
}

}  // namespace

int inspect(const Words& command, const InspectOptions& options) {
  const Premises premises = Premises::of_this_node(options);
  const Environment& env = premises.situation.env;
  const std::string meant = with_options_first(command);
  if (names_folder(command[0], env)) {
    if (command.size() == 1) return survey(command[0], premises);
    throw UsageError("nothing may follow the folder " + command[0] +
                     (meant.empty() ? "" : "; options go first: " + meant));
  }
  if (!meant.empty() && !options.command_is_set_apart && !any(command, batch::is_launcher_name)) {
    write_all(STDERR_FILENO,
              "mpi-check: hint: options after the program's name are taken as the program's own. "
              "Did you mean: " +
                  meant + "\n");
  }
  if (const auto status = inspect_launches(command, premises)) return *status;
  if (const auto container = container_started_by(command, env)) {
    return inspect_container(command, *container, premises);
  }
  const Judgement judgement = judge(gather(command, env), premises);
  write_all(STDOUT_FILENO, describe(judgement, premises));
  _exit(judgement.status());  // Faster than unmapping each library in turn.
}

}  // namespace mpicheck::validator
