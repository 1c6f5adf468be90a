#include "spank/launcher/passage.hpp"

#include <fcntl.h>

#include "check/program/container.hpp"
#include "launch/installation.hpp"

namespace mpicheck::launcher {
namespace {

// Apptainer reads both, and stays silent only if they agree. SingularityCE reads the second.
constexpr std::array<const char*, 2> apptainers_names = {"APPTAINER", "SINGULARITY"};
constexpr const char* shim_in_apptainer = "/.singularity.d/libs/libpmi2.so.0";
constexpr const char* intels_library = "I_MPI_PMI_LIBRARY";

// Ranks in separate user namespaces may not read one another's descriptors or memory.
Edits transports_within(launch::Passage::Walls walls) {
  if (walls == launch::Passage::Walls::None) return {};
  Edits edits = {Edit::set_default("UCX_POSIX_USE_PROC_LINK", "n"),
                 Edit::set_default("MPIR_CVAR_CH4_CMA_ENABLE", "0")};
  // Open MPI 3 to 5 take a segment for their own if its maker has the same process ID, and crash
  // (segment_attach in shmem_mmap_module.c).
  if (walls == launch::Passage::Walls::Containment) {
    edits.push_back(Edit::set_default("OMPI_MCA_btl", "^vader,sm,smcuda"));
  }
  return edits;
}

// The variables that lead to the agent, with their values once the edits are made.
Edits variables_to_carry(const Edits& edits, Environment env) {
  // Without the first three, Open MPI before 5.0 takes itself for a singleton.
  Words names = {"SLURM_NODELIST", "SLURM_JOBID",  "SLURM_STEP_ID",
                 "SLURM_JOB_ID",   "SLURM_PROCID", "SLURM_LOCALID"};
  for (const Edit& edit : edits) {
    if (edit.kind == Edit::Kind::Set || edit.kind == Edit::Kind::SetDefault) {
      names.push_back(edit.name);
    }
  }
  env.apply(edits);
  Edits variables;
  for (const std::string& name : names) {
    if (const auto value = env.find(name)) variables.push_back(Edit::set(name, *value));
  }
  return variables;
}

// As the user has it under either name.
std::optional<std::string> apptainers_setting(const Environment& env, const std::string& suffix) {
  const auto preferred = env.find(apptainers_names[0] + suffix);
  return preferred ? preferred : env.find(apptainers_names[1] + suffix);
}

void lead_into_apptainer(launch::Start& start, const Task& task, const std::string& shim_folder) {
  const launch::Passage& passage = start.passage;
  const auto set = [&](const std::string& suffix, const std::string& value) {
    for (const char* name : apptainers_names) {
      start.edits.push_back(Edit::set(name + suffix, value));
    }
  };
  const auto add = [&](const std::string& suffix, const char* separator, const std::string& item) {
    const std::string users = apptainers_setting(task.env, suffix).value_or("");
    set(suffix, users.empty() ? item : users + separator + item);
  };

  // These cannot stand in Apptainer's lists.
  const bool binds_shim =
      passage.binds_shim && shim_folder.find_first_of(",:\"") == std::string::npos;
  if (binds_shim) {
    Words libraries;
    for (const std::string& name : list_folder(shim_folder)) {
      libraries.push_back(join({shim_folder, name}, "/"));
    }
    add("_CONTAINLIBS", ",", join(libraries, ","));
  }
  if (!passage.memory_folder.empty()) {
    add("_MOUNT", "\n", "type=bind,source=" + passage.memory_folder + ",destination=/dev/shm");
  }
  // Without the library, Intel MPI uses its own PMI-1 client.
  if (!binds_shim || !passage.carries_variables) start.edits.push_back(Edit::unset(intels_library));
  if (!passage.carries_variables) return;
  for (Edit& variable : variables_to_carry(start.edits, task.env)) {
    if (variable.name == intels_library) variable.value = shim_in_apptainer;
    const std::string suffix = "ENV_" + variable.name;
    if (!apptainers_setting(task.env, suffix)) set(suffix, variable.value);
  }
}

// ch-run can bind only to a folder that the image has, but it keeps descriptors and /proc.
void lead_into_charliecloud(launch::Start& start, Task& task, const std::string& shim_folder) {
  const Fd folder(open(shim_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const int kept = fcntl(folder.get(), F_DUPFD, launch::first_descriptor_of_ours);
  if (kept < 0) return;
  const std::string inside = descriptor_path(kept);
  extend(start.edits, {Edit::prepend("LD_LIBRARY_PATH", inside),
                       Edit::set(intels_library, inside + "/libpmi2.so.0")});

  // The options that change the environment take effect in the order in which they stand.
  Words& command = task.command;
  const auto container = find_container(command);
  if (!start.passage.carries_variables || !container || !container->program_word ||
      container->engine != ContainerCommand::Engine::Charliecloud) {
    return;
  }
  auto end = command.begin() + static_cast<ptrdiff_t>(*container->program_word);
  if (*(end - 1) == "--") --end;
  const auto changes_environment = [](const std::string& word) {
    return starts_with_any(word, {"--set-env", "--unset-env"});
  };
  if (std::none_of(command.begin(), end, changes_environment)) return;
  Words options;
  for (const Edit& variable : variables_to_carry(start.edits, task.env)) {
    options.push_back("--set-env=" + variable.name + "=" + variable.value);
  }
  if (std::find(command.begin(), end, "--env-no-expand") == end) {
    options.push_back("--set-env=LD_LIBRARY_PATH=" + inside + ":$LD_LIBRARY_PATH");
  }
  command.insert(end, options.begin(), options.end());
}

}  // namespace

void open_passage(launch::Start& start, Task& task) {
  extend(start.edits, transports_within(start.passage.walls));
  const std::string shim_folder = Installation{task.ticket.installation}.shim_folder();
  if (start.passage.apptainer) lead_into_apptainer(start, task, shim_folder);
  if (start.passage.charliecloud) lead_into_charliecloud(start, task, shim_folder);
}

}  // namespace mpicheck::launcher
