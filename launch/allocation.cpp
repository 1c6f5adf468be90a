#include "launch/allocation.hpp"

#include <numeric>

#include "launch/step.hpp"

namespace mpicheck {

Allocation Allocation::of_job(const Environment& env, int cpus_per_task) {
  // In a heterogeneous job, srun starts a step in the first component.
  const auto variable = [&](const std::string& name) {
    return env.find(name + "_HET_GROUP_0").value_or(env.get(name));
  };
  const auto cpus = Layout::parse(variable("SLURM_JOB_CPUS_PER_NODE"), "");
  return {variable("SLURM_JOB_NODELIST"), cpus ? cpus->tasks_per_node : std::vector<int>(),
          std::max(cpus_per_task, 1)};
}

int Allocation::slots() const {
  return std::accumulate(cpus.begin(), cpus.end(), 0,
                         [this](int sum, int count) { return sum + count / cpus_per_task; });
}

}  // namespace mpicheck
