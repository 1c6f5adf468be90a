// Limits of Slurm's servers that break a launch whose flavor matches.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// False if the release is unknown.
bool slurm_before(const Situation& situation, const Version& release) {
  return !situation.slurm_release.empty() && parse_version(situation.slurm_release) < release;
}

// From Slurm 20.11 to 26.05, a step of fewer nodes than TreeWidth has no tree: each node is a root
// (src/common/reverse_tree.c:170 in 22.05.8 and 26.05.3). So a fence on the tree ends when the
// local ranks have arrived. A fence without data takes the tree unless the ring is chosen
// (src/plugins/mpi/pmix/pmixp_client.c:747 in 22.05.8).
void early_fence(const Launch& launch, Findings& out) {
  const Situation& situation = launch.situation;
  if (!launch.uses(Route::Pmix) || !situation.may_span_nodes()) return;
  const int width = situation.tree_width.value_or(slurm_before(situation, {23, 11}) ? 50 : 16);
  if ((situation.layout ? situation.layout->nodes() : 2) >= width) return;
  // slurmstepd reads the variable, so what a wrapper does to it does not count.
  const std::string chosen = situation.env.find("SLURM_PMIX_FENCE").value_or(situation.site_fence);
  // Every Open MPI ends MPI_Init, and begins MPI_Finalize, with a fence without data.
  const bool without_data =
      launch.runtime.family == &open_mpi_family || launch.facts.never_collects;
  if (chosen == "ring" || (chosen != "tree" && !without_data)) return;
  out.push_back({Kind::PmixFence,
                 Severity::Warning,
                 fmt::format("on several nodes, Slurm's --mpi=pmix can let some ranks go on before "
                             "the others are ready, which can crash {}",
                             launch.facts.subject()),
                 {fmt::format("This happens when the step has fewer nodes than TreeWidth={} and "
                              "SLURM_PMIX_FENCE is not \"ring\".",
                              width)},
                 "",
                 Repair::Bridge,
                 {Edit::set("SLURM_PMIX_FENCE", "ring")},
                 true});
}

// Before 23.02, slurmstepd has the user's ID while it forks the tasks
// (src/slurmd/slurmstepd/mgr.c:1888 in 22.05.8), and so cannot decode the credential of a peer that
// connects just then (src/plugins/mpi/pmix/pmixp_server.c:1279). Only a node that passes on a third
// node's data is called that early.
void credential_race(const Launch& launch, Findings& out) {
  const Situation& situation = launch.situation;
  if (!launch.uses(Route::Pmix) || !situation.layout || situation.layout->nodes() < 3 ||
      !slurm_before(situation, {23, 2})) {
    return;
  }
  out.push_back({Kind::PmixRace,
                 Severity::Warning,
                 fmt::format("on three nodes or more, --mpi=pmix in Slurm {} can lose a start-up "
                             "message, which makes {} hang",
                             situation.slurm_release, launch.facts.subject()),
                 {"You would then see \"Munge decode failed: Unauthorized credential\". Slurm "
                  "23.02 fixes this."},
                 "",
                 Repair::Bridge,
                 {},
                 true});
}

// Up to 26.05, these upcalls answer PMIX_ERR_NOT_SUPPORTED or are absent
// (src/plugins/mpi/pmix/pmixp_client_v2.c, slurm_pmix_cb).
std::string call_beyond_pmix(const Launch& launch) {
  const Facts& facts = launch.facts;
  if (!facts.spawn_call.empty() && launch.situation.bridge_spawns()) return facts.spawn_call;
  // MPICH makes connections and communicators without the server's help.
  if (launch.runtime.family == &mpich_family) {
    return contains(lower(facts.connection_call), "_name") ? facts.connection_call : "";
  }
  return facts.connection_call.empty() ? facts.session_call : facts.connection_call;
}

void missing_services(const Launch& launch, Findings& out) {
  const std::string call = launch.uses(Route::Pmix) ? call_beyond_pmix(launch) : "";
  if (call.empty()) return;
  out.push_back({Kind::PmixServices,
                 Severity::Warning,
                 fmt::format("{} calls {}, which Slurm's --mpi=pmix does not support",
                             launch.facts.subject(), call),
                 {"If the program reaches that call, the call will fail."},
                 "",
                 Repair::Bridge,
                 {},
                 true});
}

// Up to 26.05, Slurm's pmi2 answers -1 (src/plugins/mpi/pmi2/pmi1.c:162) and its libpmi the job's
// ID (contribs/pmi/pmi.c:469 in 22.05.8). Its pmix answers 0, and from 25.05 on the heterogeneous
// component (src/plugins/mpi/pmix/pmixp_client.c:243 in 26.05.3).
void app_number(const Launch& launch, Findings& out) {
  const Situation& situation = launch.situation;
  const bool pmix = launch.uses(Route::Pmix);
  if (situation.ticket.app == 0 || !launch.facts.reads_attributes ||
      !(pmix || launch.uses(Route::Wire) || launch.uses(Route::Srun)) ||
      (pmix && !situation.ticket.multi_prog && !slurm_before(situation, {25, 5}))) {
    return;
  }
  out.push_back(
      {Kind::AppNumber,
       Severity::Warning,
       "Slurm does not number the programs of this step, so their MPI_APPNUM would be wrong",
       {launch.facts.subject() + " reads MPI attributes, so it may depend on MPI_APPNUM."},
       "Add --mpi-check=fix to number them. That works only if mpi-check can connect the processes "
       "of every program.",
       Repair::Bridge,
       {},
       true});
}

// Slurm's pmi2 serves one initialisation for each task.
void second_session(const Launch& launch, Findings& out) {
  if (!launch.uses(Route::Wire)) return;
  for (const Runtime& other : launch.facts.runtimes) {
    if (!other.object.preload_only || other.family != &pmi_client_family) continue;
    out.push_back({Kind::PreloadPmi,
                   Severity::Warning,
                   fmt::format("the preloaded library {} connects to Slurm as the program does, "
                               "but --mpi=pmi2 allows only one connection for each task",
                               other.object.name),
                   {join(other.object.chain(), " -> ")},
                   "",
                   Repair::Bridge,
                   {},
                   true});
  }
}

}  // namespace

// Slurm's pmi2 spawns with an srun that waits for free CPUs (src/plugins/mpi/pmi2/spawn.c). Its
// libpmi cannot spawn (PMI_Spawn_multiple in contribs/pmi/pmi.c).
void weak_spawn(const Launch& launch, Findings& out) {
  if (launch.facts.spawn_call.empty() || !launch.situation.bridge_spawns()) return;
  const char* fault =
      "This single task is not connected to Slurm, so it would start the new programs outside "
      "Slurm.";
  if (launch.uses(Route::Srun)) {
    fault = "If the program reaches that call, the call will fail.";
  } else if (launch.uses(Route::Wire)) {
    fault = "The new programs would wait for CPUs that their parents are still using.";
  } else if (launch.connects) {
    return;
  }
  out.push_back({Kind::SlurmSpawn,
                 Severity::Warning,
                 fmt::format("{} calls {}, which Slurm does not fully support",
                             launch.facts.subject(), launch.facts.spawn_call),
                 {fault},
                 "",
                 Repair::Bridge,
                 {},
                 true});
}

void server_faults(const Launch& launch, Findings& out) {
  missing_services(launch, out);
  if (launch.connects) weak_spawn(launch, out);
  early_fence(launch, out);
  credential_race(launch, out);
  second_session(launch, out);
  app_number(launch, out);
}

}  // namespace mpicheck::findings
