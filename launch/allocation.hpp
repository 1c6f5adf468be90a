// The room that a step's job has for tasks.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

struct Allocation {
  std::string node_list;
  std::vector<int> cpus;  // of each node; empty if the environment does not tell
  int cpus_per_task = 1;

  static Allocation of_job(const Environment& env, int cpus_per_task);
  // How many tasks fit without sharing CPUs.
  int slots_on(size_t node) const { return cpus.at(node) / cpus_per_task; }
  int slots() const;
  auto fields() { return std::tie(node_list, cpus, cpus_per_task); }
};

}  // namespace mpicheck
