#include "check/offer.hpp"

#include "check/families/nvshmem.hpp"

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

// As unshare, Apptainer and Podman spell it.
bool asks_for_private_network(const Words& command) {
  const bool unshares = any(command, [](auto& word) { return base_name(word) == "unshare"; });
  return any(command, [&](const std::string& word) {
    const bool is_letters = starts_with(word, "-") && !starts_with(word, "--");
    return one_of(word, {"--net", "--network=none"}) ||
           (unshares && is_letters && contains(word, "n"));
  });
}

bool is_led_to_pmix(const Runtime& runtime, const Installation& installation) {
  const auto steering = runtime.family->steer(runtime, installation);
  return steering && steering->client.route == Route::Pmix && !steering->client.shim_fits;
}

PmixStart pmix_start_for(const Facts& facts, const Situation& situation) {
  // Open MPI 5 runs without any server, but crashes after one has turned it away.
  const bool may_run_alone =
      !situation.layout || situation.layout->tasks() == 1 || situation.ticket.terminal;
  if (may_run_alone || situation.server() == Server::Pmix) return PmixStart::BeforeTasks;
  return facts.runtime() && is_led_to_pmix(*facts.runtime(), situation.installation)
             ? PmixStart::BesideTasks
             : PmixStart::AtFirstCall;
}

Offer offer_everything(const Facts& facts, const Situation& situation) {
  const Installation& installation = situation.installation;
  // The bridge would take Slurm's PMIx server away, and may have none that serves what starts.
  constexpr Version oldest_client = {2, 2};
  const bool serves_all =
      situation.bridge_pmix && pmix_can_serve(*situation.bridge_pmix, oldest_client);
  if (!serves_all && situation.server() == Server::Pmix && !facts.runtime()) return {};
  Offer offer;
  offer.for_anything = offer.wire = true;
  offer.pmix = situation.bridge_pmix.has_value();
  offer.pmix_groups = offer.pmix_rank_keys = true;
  offer.pmix_start = pmix_start_for(facts, situation);
  // A port survives wrappers that close descriptors, but is out of another network's reach.
  offer.by_port = !asks_for_private_network(facts.command);
  offer.edits = other_servers_removed();
  offer.edits.push_back(Edit::prepend("LD_LIBRARY_PATH", installation.shim_folder()));
  extend(offer.edits, steer_any_mpich());
  if (offer.pmix) extend(offer.edits, steer_any_open_mpi());
  extend(offer.edits, steer_any_intel_mpi(installation));
  return offer;
}

// Only a preload beats DT_RPATH. AddressSanitizer allows none, and a space would split the path.
bool can_preload_shim(const Facts& facts, const Installation& installation) {
  return !facts.image->named("libasan") && !contains(installation.shim_folder(), " ");
}

Edits use_shim(const Facts& facts, const Client& client, const Installation& installation) {
  const std::string folder = installation.shim_folder();
  Edits edits = {Edit::prepend("LD_LIBRARY_PATH", folder)};
  if (client.found_by_rpath && can_preload_shim(facts, installation)) {
    edits.push_back(
        Edit::append("LD_PRELOAD", folder + "/" + std::string(base_name(client.library))));
  }
  return edits;
}

}  // namespace

Edits Offer::all_edits() const {
  Edits all = edits;
  if (pmix) extend(all, {Edit::unset("PMIX_MCA_psec"), Edit::unset("PMIX_MCA_gds")});
  return all;
}

bool needs_missing_pmix(const Runtime& runtime, const Situation& situation) {
  if (situation.bridge_pmix && pmix_can_serve(*situation.bridge_pmix, runtime.pmix.version)) {
    return false;
  }
  return is_led_to_pmix(runtime, situation.installation);
}

Offer offer_for(const Facts& facts, const Situation& situation) {
  const Installation& installation = situation.installation;
  const Runtime* runtime = facts.runtime();
  if (runtime && needs_missing_pmix(*runtime, situation)) return {};
  // Python or a wrapper makes its real choice at run time, and may start other programs too.
  if (!runtime || facts.target.sight != Target::Sight::Direct) {
    return offer_everything(facts, situation);
  }
  const auto steering = runtime->family->steer(*runtime, installation);
  if (!steering) return {};

  const Client& client = steering->client;
  const bool all_fit = !any(runtime->clients, [](const Client& linked) {
    return linked.flavor != Flavor::Pmix && !linked.library.empty() && !linked.shim_fits;
  });
  const bool with_shim = client.shim_fits && all_fit;
  if (!with_shim && !Client{client.flavor, client.route}.bridgeable()) return {};
  Offer offer;
  offer.pmix = client.route == Route::Pmix && !with_shim;
  if (offer.pmix && !situation.bridge_pmix) return {};
  offer.wire = !offer.pmix;
  offer.pmix_groups = !facts.session_call.empty();
  offer.pmix_rank_keys = runtime->family->abi.empty() || facts.target.elf->imports("PMIx_Get");
  offer.pmix_start = pmix_start_for(facts, situation);
  // The shared store would take files for each other world.
  const bool is_one_world = facts.spawn_call.empty() && !situation.ticket.is_spawned();
  offer.pmix_shared_store = runtime->pmix.version >= Version{4} && is_one_world &&
                            situation.node.shm_free.value_or(UINT64_MAX) >= room_for_shared_store;
  offer.may_call_srun = client.route == Route::Srun && client.found_by_rpath &&
                        !can_preload_shim(facts, installation);
  offer.edits = other_servers_removed();
  extend(offer.edits, steering->edits);
  if (with_shim) extend(offer.edits, use_shim(facts, client, installation));
  if (facts.uses_nvshmem) {
    offer.edits.push_back(Edit::set(nvshmem_variable, offer.pmix ? "PMIX" : "PMI"));
  }
  return offer;
}

}  // namespace mpicheck
