// A Slurm step as its tasks' environment describes it.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

constexpr size_t most_nodes = 1 << 17;
constexpr int most_tasks_per_node = 1 << 13;

// How the tasks are spread. Every node sees the same.
struct Layout {
  std::vector<int> tasks_per_node;
  std::string distribution;  // "block", "cyclic", "plane" or "arbitrary"

  int nodes() const { return static_cast<int>(tasks_per_node.size()); }
  int tasks() const;
  int most_per_node() const;

  // Reads Slurm's notation, as in "2(x3),1".
  static std::optional<Layout> parse(std::string_view counts, std::string_view distribution);
  static std::optional<Layout> of_step(const Environment& env) {
    return parse(env.get("SLURM_STEP_TASKS_PER_NODE"), env.get("SLURM_DISTRIBUTION"));
  }
};

struct Step {
  uint32_t job_number = 0;
  uint32_t number = 0;
  Layout layout;
  int node = 0;
  std::string node_name;
  std::string node_list;
  std::vector<int> local_ranks;
  int rank = 0;

  std::string id() const { return std::to_string(job_number) + "." + std::to_string(number); }

  // Nothing outside a step, and in batch and interactive steps, which serve no PMI.
  static std::optional<Step> from(const Environment& env);
};

// Batch, extern and interactive steps have IDs from here up.
constexpr uint32_t first_special_step = 0xfffffff0;

}  // namespace mpicheck
