// The program would be wrong about which ranks share a node.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

Words counts_of(const Layout& layout) {
  Words counts;
  for (const int count : layout.tasks_per_node) {
    if (counts.size() == 16) break;
    counts.push_back(std::to_string(count));
  }
  return {fmt::format("tasks per node: {} ({})", join(counts, ","), layout.distribution)};
}

// On PMI-1, Intel MPI 2021 never asks for the map: it assumes even blocks.
void intel_guess(const Launch& launch, Findings& out) {
  const auto& layout = launch.situation.layout;
  const Flavor flavor = launch.attempt.client->flavor;
  if (launch.runtime.family != &intel_mpi_family ||
      (flavor != Flavor::Pmi1Wire && flavor != Flavor::LibPmi)) {
    return;
  }
  Finding finding{Kind::IntelLayout, Severity::Warning,
                  launch.facts.subject() +
                      " assumes here that each node has an equal block of ranks, and can otherwise "
                      "fail with \"unable to allocate shared memory\""};
  if (layout) {
    const auto& counts = layout->tasks_per_node;
    const int spread = layout->most_per_node() - *std::min_element(counts.begin(), counts.end());
    if (spread == 0 && (layout->distribution == "block" || counts[0] == 1)) return;
    if (spread > 1) finding.severity = Severity::Error;
    finding.evidence = counts_of(*layout);
  }
  finding.about_server = true;
  finding.repair = launch.situation.server() == Server::Pmi2 ? Repair::Edit : Repair::Bridge;
  if (finding.repair == Repair::Edit) {
    finding.edits =
        launch.runtime.family->steer(launch.runtime, launch.situation.installation)->edits;
  }
  out.push_back(finding);
}

// Slurm's map has no length limit. Before 24.05 it also puts each rank of an arbitrary layout on a
// node of its own.
bool slurm_map_is_bad(const Layout& layout, const std::string& release) {
  constexpr int block_length = 10;
  constexpr int longest_value = 1000;
  const auto& counts = layout.tasks_per_node;
  int blocks = layout.distribution == "block" ? 1 : layout.most_per_node();
  for (size_t node = 1; node < counts.size(); ++node) blocks += counts[node] != counts[node - 1];
  if (layout.distribution == "arbitrary" && layout.most_per_node() > 1) {
    if (parse_version(release) < Version{24, 5}) return true;
    blocks = layout.tasks();
  }
  return blocks * block_length > longest_value;
}

}  // namespace

void rank_layout(const Launch& launch, Findings& out) {
  const auto& layout = launch.situation.layout;
  if (!launch.connects || !launch.situation.may_span_nodes()) return;
  if (launch.uses(Route::Wire) && layout &&
      slurm_map_is_bad(*layout, launch.situation.slurm_release)) {
    out.push_back({Kind::RankMap,
                   Severity::Warning,
                   fmt::format("with this spread of tasks, Slurm's --mpi=pmi2 cannot tell {} which "
                               "ranks share a node",
                               launch.facts.subject()),
                   counts_of(*layout),
                   "",
                   Repair::Bridge,
                   {},
                   true});
  }
  intel_guess(launch, out);
}

}  // namespace mpicheck::findings
