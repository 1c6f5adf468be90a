// The room that a step's job has for tasks.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

struct Allocation {
  std::string node_list;
  std::vector<int> slots;  // for each node; empty if the environment does not tell

  static Allocation of_job(const Environment& env, int cpus_per_task);
  int size() const;
  auto fields() { return std::tie(node_list, slots); }
};

}  // namespace mpicheck
