#include "pmishim/rules/family/placement.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "launch/host_list.hpp"

namespace mpicheck::rules {
namespace {

// The nodes for `count` tasks, in order, so that neighbouring ranks share one.
std::vector<int> choose(int count, const Allocation& allocation, std::vector<int> load,
                        std::vector<int> taken) {
  const std::vector<int>& cpus = allocation.cpus;
  using Candidate = std::pair<double, int>;
  std::set<Candidate> candidates;
  const auto offer = [&](int node) {
    if (taken[node] >= cpus[node]) return;
    const bool is_full = load[node] >= allocation.slots_on(node);
    candidates.emplace(is_full ? (load[node] + 1.0) / cpus[node] : 0, node);
  };
  for (size_t node = 0; node < cpus.size(); ++node) offer(static_cast<int>(node));
  std::vector<int> nodes;
  for (; count > 0; --count) {
    const int node = nodes.emplace_back(candidates.extract(candidates.begin()).value().second);
    ++load[node];
    ++taken[node];
    offer(node);
  }
  std::sort(nodes.begin(), nodes.end());
  return nodes;
}

}  // namespace

exchange::Placement place(const exchange::RoomQuestion& question, std::vector<int> load) {
  const auto& [allocation, demands] = question;
  int64_t total = 0;
  for (const auto& demand : demands) total += demand.count;
  const int cpus = std::accumulate(allocation.cpus.begin(), allocation.cpus.end(), 0);
  if (total > cpus) {
    return {0,
            {},
            fmt::format("it asks for {} tasks, and the job has CPUs for {}; ask Slurm for more",
                        total, cpus)};
  }
  constexpr int open = -1;
  exchange::Placement placement;
  std::vector<int> taken(allocation.cpus.size());
  for (const auto& [count, nodes] : demands) {
    for (int index = 0; index < count; ++index) {
      const int node =
          placement.nodes.emplace_back(nodes.empty() ? open : nodes[index % nodes.size()]);
      if (node == open) continue;
      ++load.at(node);
      if (++taken.at(node) <= allocation.cpus[node]) continue;
      return {0,
              {},
              fmt::format(
                  "it asks for more tasks on node {} than the {} that the job has CPUs for there",
                  expand_host_list(allocation.node_list).at(node), allocation.cpus[node])};
    }
  }
  const auto left = std::count(placement.nodes.begin(), placement.nodes.end(), open);
  const std::vector<int> chosen = choose(static_cast<int>(left), allocation, load, taken);
  auto next = chosen.begin();
  for (int& node : placement.nodes) node = node == open ? *next++ : node;
  return placement;
}

}  // namespace mpicheck::rules
