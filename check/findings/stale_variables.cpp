// Variables of another launch, or of another flavor, that would mislead the program.
#include <fmt/format.h>

#include "check/families/nvshmem.hpp"
#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// Slurm sets its own server's variables and leaves all others as it inherited them.
Words leftovers(const Launch& launch) {
  const Server server = launch.situation.server();
  Words candidates;
  if (server != Server::Pmi2) extend(candidates, {"PMI_FD", "PMI_PORT"});
  if (server == Server::None || server == Server::Pmix) {
    extend(candidates, {"PMI_RANK", "PMI_SIZE"});
  }
  if (server == Server::Pmi2) candidates.emplace_back("PMI_ID");
  if (server != Server::Pmix) extend(candidates, {"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_VERSION"});
  const auto unset = [&](const std::string& name) { return !launch.env.has(name); };
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), unset), candidates.end());
  return candidates;
}

void outer_launch(const Launch& launch, Findings& out) {
  const Words names = leftovers(launch);
  if (names.empty() || !launch.connects) return;  // The bridge clears them anyway.
  Finding finding{Kind::StalePmiVariables, Severity::Warning,
                  fmt::format("{} would be misled by {}, left over from an outer srun or mpirun",
                              launch.facts.subject(), join(names, ", "))};
  for (const std::string& name : names) {
    finding.evidence.push_back(name + "=" + launch.env.get(name));
    finding.edits.push_back(Edit::unset(name));
  }
  const Server server = launch.situation.server();
  const bool sees_both = (server == Server::Pmi2 && has(names, "PMIX_NAMESPACE")) ||
                         (server == Server::Pmix && has(names, "PMI_SIZE"));
  if (sees_both && launch.runtime.detects_launcher && !launch.env.has("MPIR_CVAR_PMI_VERSION")) {
    finding.severity = Severity::Error;
  }
  finding.remedy = "Unset them, or start srun from salloc rather than from inside a step.";
  finding.repair = Repair::Edit;
  out.push_back(finding);
}

// NVSHMEM beside an MPI. Alone, it is the runtime, and a wrong value is a mismatch.
void nvshmem_bootstrap(const Launch& launch, Findings& out) {
  const auto value = launch.env.find(nvshmem_variable);
  const Server server = launch.situation.server();
  if (!value || !launch.facts.uses_nvshmem || launch.runtime.family == &nvshmem_family) return;
  const auto client = nvshmem_client(launch.env);
  if (!launch.connects || (client && reaches(client->route, server))) return;
  const char* right = server == Server::Pmix ? "PMIX" : "PMI";
  out.push_back({Kind::NvshmemBootstrap,
                 Severity::Warning,
                 fmt::format("{}={} does not work with --mpi={}", nvshmem_variable, *value,
                             launch.situation.served),
                 {launch.facts.subject() + " also uses NVSHMEM"},
                 fmt::format("Set {}={}.", nvshmem_variable, right),
                 Repair::Edit,
                 {Edit::set(nvshmem_variable, right)}});
}

}  // namespace

void stale_variables(const Launch& launch, Findings& out) {
  outer_launch(launch, out);
  nvshmem_bootstrap(launch, out);
}

}  // namespace mpicheck::findings
