#include "spank/plugin/missing_type.hpp"

#include <dlfcn.h>
#include <slurm/slurm.h>
#include <unistd.h>

#include "base/process.hpp"
#include "launch/mpi_types.hpp"
#include "report/render.hpp"

namespace mpicheck::plugin {
namespace {

// No public header declares this variable, but every srun from 22.05 to 26.05 exports it.
Words installed_types() {
  const auto* conf = static_cast<const slurm_conf_t*>(dlsym(RTLD_DEFAULT, "slurm_conf"));
  return installed_mpi_types(split(conf && conf->plugindir ? conf->plugindir : "", ":"));
}

Words with_check_for_type(const Words& words, size_t command_at, Mode mode) {
  Words result = {words.at(0), "--mpi-check=" + name_of(mode)};
  for (size_t index = 1; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (index >= command_at || !(one_of(word, {"--mpi", "--mpi-check"}) ||
                                 starts_with_any(word, {"--mpi=", "--mpi-check="}))) {
      result.push_back(word);
    } else if (word == "--mpi") {
      ++index;
    }
  }
  return result;
}

}  // namespace

void recover_from_missing_type(const std::string& type, size_t command_at, Mode mode,
                               const Manner& manner) {
  if (mode < Mode::Warn || one_of(type, {"", "list", "openmpi"})) return;
  const Words types = installed_types();
  const Words words = read_words("/proc/self/cmdline");
  if (types.empty() || has(types, type) || command_at >= words.size()) return;
  const Words command = with_check_for_type(words, command_at, std::max(mode, Mode::Fix));
  Environment env(read_words("/proc/self/environ"));  // as it was before srun changed it
  const bool has_variable = env.has("SLURM_MPI_TYPE");
  Message message{Kind::MissingType,
                  Severity::Error,
                  "this cluster has no --mpi=" + type,
                  {"it has " + join(types, ", ")}};
  // The later components of a heterogeneous step have options of their own.
  const bool is_whole = !has(words, ":");
  const bool runs = mode >= Mode::Fix && is_whole;
  if (runs) {
    message.severity = Severity::Warning;
    message.sentence += ", so the step runs with --mpi-check in its place";
  } else if (is_whole) {
    message.remedy = "This works: " + std::string(has_variable ? "env -u SLURM_MPI_TYPE " : "") +
                     shell_words(command);
  } else {
    message.remedy = "Name one of those, or use --mpi-check in its place.";
  }
  write_all(STDERR_FILENO, render({message}, manner));
  if (!runs) return;
  env.unset("SLURM_MPI_TYPE");
  execve(real_path("/proc/self/exe").c_str(), null_terminated(command).data(),
         null_terminated(env.entries()).data());
}

}  // namespace mpicheck::plugin
