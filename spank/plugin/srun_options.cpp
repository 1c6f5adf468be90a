#include "spank/plugin/srun_options.hpp"

namespace mpicheck::plugin {
namespace {

bool turns_no_kill_on(std::string_view value) {
  return !one_of(lower(value), {"off", "no"});
}

// The patterns for the task, and for the node by number and by name, perhaps with a width.
bool differs_by_task(std::string_view file) {
  for (size_t at = file.find('%'); at != std::string_view::npos; at = file.find('%', at + 1)) {
    at = file.find_first_not_of("0123456789", at + 1);
    if (at == std::string_view::npos) return false;
    if (contains("tnN", file.substr(at, 1))) return true;
  }
  return false;
}

// Letters without a value can stand together, as in -lK0.
void read_letters(std::string_view word, SrunOptions& options) {
  const size_t at = word.find_first_not_of("EHlOQsuvXZ", 1);
  if (at == std::string_view::npos) return;
  if (word[at] == 'k') options.no_kill = turns_no_kill_on(word.substr(at + 1));
  if (word[at] == 'K') options.ignores_bad_exit = to_number(word.substr(at + 1)) == 0;
}

}  // namespace

SrunOptions SrunOptions::parse(const Words& words, const Environment& env) {
  SrunOptions options;
  options.no_kill = env.has("SLURM_NO_KILL") && turns_no_kill_on(env.get("SLURM_NO_KILL"));
  options.ignores_bad_exit = env.number("SLURM_KILL_BAD_EXIT", 1) == 0;
  options.own_input = differs_by_task(env.get("SLURM_STDINMODE"));
  options.folder = env.get("SLURM_WORKING_DIR");
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(name.size() + 1, word.size()));
    // getopt takes any abbreviation that no other option shares.
    const auto abbreviates = [&](std::string_view option, std::string_view shortest) {
      return starts_with(option, name) && starts_with(name, shortest);
    };
    if (word == "--mpi" && index + 1 < words.size()) options.mpi = words[index + 1];
    if (starts_with(word, "--mpi=")) options.mpi = value;
    options.multi_prog |= abbreviates("--multi-prog", "--mu");
    options.external_launcher |= abbreviates("--external-launcher", "--exte");
    if (abbreviates("--input", "--inp") || starts_with(word, "-i")) {
      const bool is_apart = word == "-i" || (word == name && starts_with(word, "--"));
      options.own_input =
          differs_by_task(is_apart && index + 1 < words.size() ? words[index + 1] : word);
    }
    if (word == "-D" || abbreviates("--chdir", "--chd")) {
      options.folder = word == name && index + 1 < words.size() ? words[index + 1] : value;
    } else if (starts_with(word, "-D")) {
      options.folder = word.substr(2);
    }
    options.ignores_signals |= abbreviates("--ignore-signals", "--ig");
    options.pty |= abbreviates("--pty", "--pt");
    if (abbreviates("--no-kill", "--no-k")) options.no_kill = turns_no_kill_on(value);
    if (abbreviates("--kill-on-bad-exit", "--k")) options.ignores_bad_exit = to_number(value) == 0;
    if (starts_with(word, "-")) read_letters(word, options);
  }
  return options;
}

}  // namespace mpicheck::plugin
