#include "check/plan.hpp"

#include "check/families/nvshmem.hpp"
#include "check/report.hpp"

namespace mpicheck {
namespace {

// PMIx's shared store is in /dev/shm, and ends ranks with SIGBUS if that fills up.
constexpr uint64_t room_for_shared_store = 256 << 20;

// Settings of Slurm's server, or of an outer launch, which would lead away from the agent.
Edits other_servers_removed() {
  Edits edits = {Edit::unset_prefix("PMIX_SERVER_"), Edit::unset_prefix("PMIX_DSTORE_")};
  for (const char* name :
       {"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", "PMI_JOBID", "PMI_SPAWNED",
        "PMI_CONTROL_PORT", "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_VERSION",
        "PMIX_HOSTNAME", "PMIX_SECURITY_MODE", "PMIX_GDS_MODULE", "PMIX_PTL_MODULE", "PMIX_MCA_ptl",
        "PMIX_BFROP_BUFFER_TYPE", "PMIX_SYSTEM_TMPDIR"}) {
    edits.push_back(Edit::unset(name));
  }
  return edits;
}

Offer offer_everything(const Installation& installation) {
  Offer offer;
  offer.wire = offer.pmix = offer.by_port = offer.may_call_srun = true;
  offer.edits = other_servers_removed();
  offer.edits.push_back(Edit::prepend("LD_LIBRARY_PATH", installation.shim_folder()));
  extend(offer.edits, steer_any_mpich());
  extend(offer.edits, steer_any_open_mpi());
  extend(offer.edits, steer_any_intel_mpi(installation));
  return offer;
}

Edits use_shim(const Facts& facts, const Client& client, const Installation& installation) {
  const std::string folder = installation.shim_folder();
  Edits edits = {Edit::prepend("LD_LIBRARY_PATH", folder)};
  // Only a preload beats DT_RPATH. AddressSanitizer allows none, and a space would split the path.
  if (client.found_by_rpath && !facts.image->named("libasan") && !contains(folder, " ")) {
    edits.push_back(
        Edit::append("LD_PRELOAD", folder + "/" + std::string(base_name(client.library))));
  }
  return edits;
}

// Nothing if the program's runtime cannot be led to the agent.
std::optional<Offer> offer_for(const Facts& facts, Verdict verdict, const Situation& situation) {
  const Installation& installation = situation.installation;
  const Runtime* runtime = facts.runtime();
  if (verdict == Verdict::NotMpi || facts.target.kind == Target::Kind::Launcher) return Offer{};
  // Python's real choice of mpi4py is made at run time, and it may start programs too.
  if (!runtime || !facts.target.mpi4py.empty()) return offer_everything(installation);
  const auto steering = runtime->family->steer(*runtime, installation);
  if (!steering) return std::nullopt;

  const Client& client = steering->client;
  const bool all_fit = !any(runtime->clients, [](const Client& linked) {
    return linked.flavor != Flavor::Pmix && !linked.library.empty() && !linked.shim_fits;
  });
  const bool with_shim = client.shim_fits && all_fit;
  if (!with_shim && !Client{client.flavor, client.route}.bridgeable()) return std::nullopt;
  Offer offer;
  offer.pmix = client.route == Route::Pmix && !with_shim;
  offer.wire = !offer.pmix;
  offer.pmix_shared_store = runtime->pmix.version >= Version{4} &&
                            situation.node.shm_free.value_or(UINT64_MAX) >= room_for_shared_store;
  offer.open_mpi = runtime->family == &open_mpi_family;
  offer.may_call_srun = client.route == Route::Srun && !facts.target.edits.empty();
  offer.may_call_srun |= client.route == Route::Srun && client.found_by_rpath;
  offer.edits = other_servers_removed();
  extend(offer.edits, steering->edits);
  if (with_shim) extend(offer.edits, use_shim(facts, client, installation));
  if (facts.uses_nvshmem) {
    offer.edits.push_back(Edit::set(nvshmem_variable, offer.pmix ? "PMIX" : "PMI"));
  }
  return offer;
}

class Planner {
 public:
  Planner(const Facts& facts, const Assessment& assessment, const Situation& situation,
          const Ticket& ticket)
      : facts_(facts), assessment_(assessment), situation_(situation), ticket_(ticket) {}

  Plan make(bool can_bridge) {
    const auto offer = offer_for(facts_, assessment_.verdict, situation_);
    if (offer) plan_.offer = *offer;
    if (!can_bridge) obstacle_ = "The bridge needs Slurm's libpmi, which is not on this node.";
    if (!offer) obstacle_ = "The bridge cannot replace its PMI library.";
    const bool wanted = repairs() && wants_bridge();
    bridging_ = wanted && obstacle_.empty();

    const bool refusing = any(assessment_.findings, [this](auto& one) { return refuses(one); });
    if (refusing) plan_.stance = Stance::Refuse;
    if (bridging_ && !refusing) plan_.stance = Stance::Bridge;
    for (const Finding& finding : assessment_.findings) account_for(finding);
    plan_.must_bridge = told_of_bridge_;
    if (wanted && !can_bridge && plan_.report.empty()) {
      plan_.report = {
          "mpi-check: the bridge needs Slurm's libpmi, which is not on this node; "
          "running on Slurm's server. [unchecked]\n"};
    }
    return plan_;
  }

 private:
  // A task farm that types --mpi=none wants its singletons, whatever the site's default says.
  bool farm() const { return ticket_.typed_none && !ticket_.asked; }
  bool repairs() const { return ticket_.mode >= Mode::Fix && !farm(); }

  bool wants_bridge() const {
    const Verdict verdict = assessment_.verdict;
    if (verdict == Verdict::Mismatch) return true;
    if (situation_.server() == Server::CrayShasta || !parse_server(situation_.served)) return false;
    if (verdict == Verdict::Undetermined) {
      return ticket_.asked && !facts_.runtime() && facts_.target.kind != Target::Kind::Launcher &&
             !assessment_.has(Severity::Error);
    }
    if (verdict != Verdict::Match || facts_.calls_spawn) return false;
    return ticket_.mode == Mode::Bridge || (ticket_.asked && !facts_.target.mpi4py.empty()) ||
           any(assessment_.findings, [](auto& one) { return one.repair == Repair::Bridge; });
  }

  bool cured_by_bridge(const Finding& finding) const {
    return bridging_ && (finding.about_server || finding.id == "stale-pmi-variables");
  }
  bool cured_by_edits(const Finding& finding) const {
    return repairs() && finding.repair == Repair::Edit && assessment_.verdict != Verdict::NotMpi;
  }

  // Where no MPI is in sight, a task that fails leaves no peer waiting; let it fail by itself.
  bool refuses(const Finding& finding) const {
    const bool is_mpi = facts_.runtime() != nullptr ||
                        (facts_.image && facts_.target.elf->imports_any(
                                             {"MPI_Init", "MPI_Init_thread", "mpi_init_"}));
    return finding.severity == Severity::Error && is_mpi && ticket_.mode != Mode::Warn &&
           !(farm() && finding.about_server) && !cured_by_bridge(finding) &&
           !cured_by_edits(finding);
  }

  void account_for(Finding finding) {
    if (finding.severity == Severity::Info) return;
    // Slurm's own message for a failed exec says these well enough.
    if (finding.id == "bad-program" || !facts_.target.missing_interpreter.empty()) return;
    if (cured_by_edits(finding)) extend(plan_.cures, finding.edits);
    if (cured_by_edits(finding) && !cured_by_bridge(finding)) {
      if (!finding.about_server) extend(plan_.offer.edits, finding.edits);
    }
    if (plan_.stance == Stance::Refuse) {
      if (!refuses(finding)) return;
      if (repairs() && finding.repair == Repair::Bridge) finding.evidence.push_back(obstacle_);
      if (one_of(finding.id, {"missing-library", "bad-library"})) plan_.exit_code = 127;
      plan_.report.push_back(describe(finding) + "  To run anyway: --mpi-check=warn\n");
    } else if (cured_by_bridge(finding)) {
      // One reason to bridge is enough to tell.
      if (finding.repair == Repair::Bridge || ticket_.mode != Mode::Bridge) {
        if (!std::exchange(told_of_bridge_, true)) {
          plan_.report.push_back(describe_repair(finding, "bridging"));
        }
      }
    } else if (cured_by_edits(finding)) {
      plan_.report.push_back(describe_repair(finding, describe_edits(finding.edits)));
    } else {
      if (finding.severity == Severity::Error && finding.about_server) {
        finding.severity = Severity::Warning;
      }
      plan_.report.push_back(describe(finding));
    }
  }

  const Facts& facts_;
  const Assessment& assessment_;
  const Situation& situation_;
  const Ticket& ticket_;
  Plan plan_;
  std::string obstacle_;  // to bridging
  bool bridging_ = false;
  bool told_of_bridge_ = false;
};

}  // namespace

Plan make_plan(const Facts& facts, const Assessment& assessment, const Situation& situation,
               const Ticket& ticket, bool can_bridge) {
  return Planner(facts, assessment, situation, ticket).make(can_bridge);
}

}  // namespace mpicheck
