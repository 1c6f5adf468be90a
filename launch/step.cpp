#include "launch/step.hpp"

#include <numeric>

namespace mpicheck {

int Layout::tasks() const {
  return std::accumulate(tasks_per_node.begin(), tasks_per_node.end(), 0);
}

int Layout::most_per_node() const {
  return *std::max_element(tasks_per_node.begin(), tasks_per_node.end());
}

std::optional<Layout> Layout::parse(std::string_view counts, std::string_view distribution) {
  Layout layout;
  for (const std::string& group : split(lower(counts), ", ")) {
    const Words parts = split(group, "(x)");
    if (parts.empty() || parts.size() > 2) return std::nullopt;
    const int tasks = to_number(parts[0]).value_or(0);
    const size_t repeat = parts.size() == 2 ? to_number<uint32_t>(parts[1]).value_or(0) : 1;
    if (tasks < 1 || tasks > most_tasks_per_node || repeat < 1 ||
        layout.tasks_per_node.size() + repeat > most_nodes) {
      return std::nullopt;
    }
    layout.tasks_per_node.insert(layout.tasks_per_node.end(), repeat, tasks);
  }
  if (layout.tasks_per_node.empty()) return std::nullopt;
  const Words levels = split(lower(distribution), ":,=");
  layout.distribution = levels.empty() || levels[0] == "*" ? "block" : levels[0];
  return layout;
}

std::optional<Step> Step::from(const Environment& env) {
  const auto step_id = to_number<uint32_t>(env.get("SLURM_STEP_ID"));
  const auto job_id = to_number<uint32_t>(env.get("SLURM_JOB_ID"));
  auto layout = Layout::of_step(env);
  if (!step_id || *step_id >= first_special_step || !job_id || !layout) return std::nullopt;

  Step step;
  step.job_number = *job_id;
  step.number = *step_id;
  step.layout = std::move(*layout);
  step.node = env.number("SLURM_NODEID", -1);
  step.node_name = env.get("SLURMD_NODENAME");
  step.node_list = env.get("SLURM_STEP_NODELIST");
  step.rank = env.number("SLURM_PROCID", -1);
  const int tasks = step.layout.tasks();
  for (const std::string& word : split(env.get("SLURM_GTIDS"), ",")) {
    step.local_ranks.push_back(to_number(word).value_or(-1));
    if (step.local_ranks.back() < 0 || step.local_ranks.back() >= tasks) return std::nullopt;
  }
  if (step.node < 0 || step.node >= step.layout.nodes() || !has(step.local_ranks, step.rank)) {
    return std::nullopt;
  }
  return step;
}

}  // namespace mpicheck
