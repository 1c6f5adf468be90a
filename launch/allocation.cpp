#include "launch/allocation.hpp"

#include <numeric>

#include "launch/step.hpp"

namespace mpicheck {

Allocation Allocation::of_job(const Environment& env, int cpus_per_task) {
  // In a heterogeneous job, srun starts a step in the first component.
  const auto variable = [&](const std::string& name) {
    return env.find(name + "_HET_GROUP_0").value_or(env.get(name));
  };
  Allocation allocation{variable("SLURM_JOB_NODELIST")};
  if (const auto cpus = Layout::parse(variable("SLURM_JOB_CPUS_PER_NODE"), "")) {
    for (const int count : cpus->tasks_per_node) {
      allocation.slots.push_back(count / std::max(cpus_per_task, 1));
    }
  }
  return allocation;
}

int Allocation::size() const {
  return std::accumulate(slots.begin(), slots.end(), 0);
}

}  // namespace mpicheck
