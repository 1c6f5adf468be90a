#include "pmishim/agent/spawn/heritage.hpp"

#include <csignal>
#include <stdexcept>

#include "base/process.hpp"
#include "launch/bridged_environment.hpp"

namespace mpicheck::agent {
namespace {

// srun would take most of a step's variables for options.
bool describes_step(std::string_view entry) {
  return starts_with_any(entry, {"SLURM_JOB_NUM_NODES=", "SLURM_JOB_NAME="}) ||
         (starts_with_any(entry, {"SLURM_", "SLURMD_", "SRUN_", "_SLURM_SPANK_OPTION_mpi_check"}) &&
          !starts_with_any(entry, {"SLURM_JOB_", "SLURM_ARRAY_", "SLURM_SUBMIT_", "SLURM_CONF",
                                   "SLURM_CLUSTER_NAME=", "SLURM_WORKING_CLUSTER=", "SLURM_JWT=",
                                   "SLURM_MPI_CHECK_"}));
}

auto resource(size_t index) {
  return static_cast<decltype(RLIMIT_CORE)>(index);
}

}  // namespace

Heritage Heritage::of(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process);
  Heritage heritage{Environment(read_words(folder + "/environ")), real_path(folder + "/cwd")};
  if (heritage.env.entries().empty()) {
    throw std::runtime_error("its parent cannot be read in /proc");
  }
  if (file_identity(folder + "/root") != file_identity("/")) {
    throw std::runtime_error("its parent runs in a container, which a new step would not be in");
  }
  heritage.umask = status_field(folder, "Umask").value_or("0077");
  for (size_t index = 0; index < heritage.limits.size(); ++index) {
    checked(prlimit(process, resource(index), nullptr, &heritage.limits[index]), "prlimit");
  }
  return heritage;
}

Environment Heritage::for_srun(const Environment& step_env) const {
  Environment unbridged = env;
  unbridged.apply(edits_to_leave_bridge(env));
  const Environment of_job =
      step_env.select({"SLURM_CONF", "SLURM_WORKING_CLUSTER=", "SLURM_JOB_"});
  for (const std::string& entry : of_job.entries()) unbridged.put(entry);
  Words entries = unbridged.entries();
  entries.erase(std::remove_if(entries.begin(), entries.end(), describes_step), entries.end());
  Environment result(std::move(entries));
  result.set("SLURM_UMASK", umask);
  // A profiler is meant for the programs, and not for srun.
  if (const auto preload = result.find("LD_PRELOAD")) result.set("SLURM_MPI_PRELOAD", *preload);
  result.unset("LD_PRELOAD");
  return result;
}

Words Heritage::past_srun() const {
  return env
      .select({"SLURM_CPUS_PER_TASK=", "SRUN_CPUS_PER_TASK=", "SLURM_JOB_NUM_NODES=",
               "SLURM_JOB_NAME=", "SLURM_HET_SIZE="})
      .entries();
}

void Heritage::adopt_limits() const {
  for (size_t index = 0; index < limits.size(); ++index) setrlimit(resource(index), &limits[index]);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace mpicheck::agent
