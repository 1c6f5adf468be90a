// Limits of Slurm's servers that break a launch whose flavor matches.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// In Slurm 22.05 and 24.11, a fence without data returns when the local ranks have arrived.
void early_fence(const Launch& launch, Findings& out) {
  const Runtime& runtime = launch.runtime;
  const Version version = parse_version(runtime.version);
  if (!launch.uses(Route::Pmix) || runtime.family != &open_mpi_family ||
      version == unknown_version || version >= Version{4, 1} ||
      !launch.situation.may_span_nodes() || lower(launch.env.get("SLURM_PMIX_FENCE")) == "ring") {
    return;
  }
  out.push_back({Kind::PmixFence,
                 Severity::Warning,
                 fmt::format("on several nodes Slurm's PMIx barrier can end early, which often "
                             "crashes {}",
                             launch.facts.subject()),
                 {"SLURM_PMIX_FENCE is not \"ring\""},
                 "",
                 Repair::Bridge,
                 {Edit::set("SLURM_PMIX_FENCE", "ring")},
                 true});
}

// Slurm's pmi2 serves one initialisation for each task.
void second_session(const Launch& launch, Findings& out) {
  if (!launch.uses(Route::Wire)) return;
  for (const Runtime& other : launch.facts.runtimes) {
    if (!other.object.preload_only || other.family != &pmi_client_family) continue;
    out.push_back(
        {Kind::PreloadPmi,
         Severity::Warning,
         fmt::format("the preload {} uses PMI too, and Slurm's pmi2 serves each task once",
                     other.object.name),
         {join(other.object.chain(), " -> ")},
         "",
         Repair::Bridge,
         {},
         true});
  }
}

}  // namespace

void server_faults(const Launch& launch, Findings& out) {
  early_fence(launch, out);
  second_session(launch, out);
}

}  // namespace mpicheck::findings
