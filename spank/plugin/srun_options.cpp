#include "spank/plugin/srun_options.hpp"

namespace mpicheck::plugin {
namespace {

bool turns_no_kill_on(std::string_view value) {
  return !one_of(lower(value), {"off", "no"});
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
    options.pty |= abbreviates("--pty", "--pt");
    if (abbreviates("--no-kill", "--no-k")) options.no_kill = turns_no_kill_on(value);
    if (abbreviates("--kill-on-bad-exit", "--k")) options.ignores_bad_exit = to_number(value) == 0;
    if (starts_with(word, "-")) read_letters(word, options);
  }
  return options;
}

}  // namespace mpicheck::plugin
