#include "tests/simulation/health.hpp"

namespace mpicheck::simulation {
namespace {

// The longest that the hub can go without a node that does all it should.
Time longest_absence(const Scenario& plan, const NodePlan& node) {
  const Time to_notice = in_time(plan.settings.idle_probe() + delay::silent_link);
  const Time to_call_again = in_time(delay::silent_link) + tick +
                             std::min(delay::longest_redial * tick, plan.timeout() / 4);
  Time total = never;
  for (const int rank : node.ranks) total = std::min(total, plan.tasks[rank].launch);
  for (const Outage& outage : node.outages) {
    if (outage.until == never) return never;
    total += 4 * plan.latency + 2 * tick;
    if (outage.kind == Outage::Kind::Reset) continue;
    total += std::max(to_notice, outage.until - outage.from + to_call_again);
  }
  return total + 4 * plan.latency + tick;
}

// Nodes with a choice wait only briefly for one another, lest they delay a job without MPI.
bool nodes_can_agree(const Scenario& plan) {
  const Need first = plan.tasks[0].need;
  const auto some_task = [&](auto test) { return any(plan.tasks, test); };
  if (!some_task([&](const TaskPlan& task) { return task.need != first; })) {
    if (first != Need::Either || plan.reach == Reach::Sure) return true;
  }
  // The nodes of a uniform step do not expect to differ, unless one cannot tell.
  const auto is_sure = [](const TaskPlan& task) {
    return task.need == Need::Any || task.need == Need::Slurm;
  };
  if (!plan.mixed && some_task(is_sure)) return false;
  return has_sound_network(plan) && plan.suspension.from > 1000 &&
         !some_task([](const TaskPlan& task) { return task.launch > 100; });
}

// Such a request fails at best, and waits for the timeout if the node's farewell was lost.
bool may_ask_a_node_that_has_left(const Scenario& plan) {
  bool is_open = false;
  for (const Move& move : plan.script) {
    if (move.kind == Move::Kind::Fetch) is_open = true;
    if (move.kind == Move::Kind::Fence && move.ranks.empty()) is_open = false;
  }
  return is_open;
}

}  // namespace

bool has_sound_network(const Scenario& plan) {
  return plan.latency <= 30 && plan.hub_dies_at == never &&
         !any(plan.nodes, [](const NodePlan& node) {
           return !node.outages.empty() || node.fate == Fate::Dies;
         });
}

bool is_healthy(const Scenario& plan) {
  if (!has_sound_network(plan) && may_ask_a_node_that_has_left(plan)) return false;
  const TaskPlan& first = plan.tasks[0];
  const auto spoils_task = [&](const TaskPlan& task) {
    if (task.need == Need::Refusal || (plan.refuses_on_call && task.calls_pmi)) return true;
    if (plan.is_solitary()) return task.mishap == Mishap::DiesInProlog || task.killed_at != never;
    return task.mishap != Mishap::None || task.calls_pmi != first.calls_pmi ||
           task.protocol != first.protocol;
  };
  const auto spoils_node = [&](const NodePlan& node) {
    return node.fate != Fate::Lives || longest_absence(plan, node) >= plan.timeout();
  };
  // Without word from the hub, the node with the terminal soon takes its task for a shell.
  const bool taken_for_shell = plan.terminal && !plan.is_solitary() &&
                               longest_absence(plan, plan.nodes[0]) >= delay::long_agreement * tick;
  return !taken_for_shell && plan.hub_dies_at == never && !any(plan.tasks, spoils_task) &&
         !any(plan.nodes, spoils_node) && nodes_can_agree(plan);
}

}  // namespace mpicheck::simulation
