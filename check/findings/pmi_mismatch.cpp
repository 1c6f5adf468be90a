// The program does not speak what the step serves.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

std::string cause(const Launch& launch) {
  const Client* client = launch.attempt.client;
  const std::string subject = launch.facts.subject();
  if (client && client->route == Route::Nowhere) {
    return fmt::format("{} needs {}, which is not installed", subject, client->library);
  }
  if (client && client->route == Route::HydraWire && launch.situation.server() == Server::Pmi2) {
    return subject +
           " connects its processes with a variant of the PMI-2 protocol that Slurm's --mpi=pmi2 "
           "rejects";
  }
  if (!client && reaches(launch.runtime.clients.front().route, launch.situation.server())) {
    return subject +
           " could connect its processes through Slurm, but an environment variable tells it not "
           "to";
  }
  return fmt::format(
      "{} needs the {} protocol to connect its processes, but Slurm does not provide it with "
      "--mpi={}",
      subject, name_of((client ? *client : launch.runtime.clients.front()).flavor),
      launch.situation.served);
}

}  // namespace

void pmi_mismatch(const Launch& launch, Findings& out) {
  if (launch.connects) return;
  const Runtime& runtime = launch.runtime;
  const Client* client = launch.attempt.client;
  if (client && client->route == Route::Srun) return;  // It would connect, but for its release.
  // Cray's library has ways of its own that we have not seen run.
  const bool certain = launch.facts.calls_init && (!client || client->route != Route::Pals);
  Finding finding{Kind::PmiMismatch, certain ? Severity::Error : Severity::Warning, cause(launch)};
  finding.evidence = {launch.attempt.runs_alone
                          ? "Without a fix, each task would run alone as rank 0 of 1."
                          : "Without a fix, the program would abort as it starts."};
  if (!launch.facts.calls_init) {
    finding.evidence = {
        "This may be harmless, because no call that starts MPI was found in the program."};
  }

  const std::string named = launch.env.get("I_MPI_PMI_LIBRARY");
  if (runtime.forced || !runtime.forced_problem.empty()) {
    finding.kind = Kind::IntelPmiLibrary;
    finding.evidence.push_back("I_MPI_PMI_LIBRARY=" + named);
    if (!runtime.forced) {
      finding.sentence = fmt::format("{} would load I_MPI_PMI_LIBRARY={}, which {}",
                                     launch.facts.subject(), named, runtime.forced_problem);
    }
  }
  finding.repair = Repair::Bridge;
  finding.about_server = true;
  out.push_back(finding);
}

}  // namespace mpicheck::findings
