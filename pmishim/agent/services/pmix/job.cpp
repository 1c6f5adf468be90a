#include "pmishim/agent/services/pmix/job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "pmishim/agent/services/pmix/calls.hpp"
#include "pmishim/wire/mapping.hpp"

namespace mpicheck::agent {
namespace {

void add_map(Infos& infos, const char* key, pmix_status_t (*generate)(const char*, char**),
             const std::string& list) {
  char* regex = nullptr;
  check_pmix(generate(list.c_str(), &regex), "describing the nodes");
  const std::unique_ptr<char, void (*)(void*)> owner(regex, free);
  infos.add(key, regex, PMIX_REGEX);
}

void add_parent(Infos& infos, const Context& context) {
  const std::optional<Birth>& birth = context.birth();
  if (!birth) return;
  const pmix_proc_t parent = pmix_name(context.pmix_name(birth->parent.world), birth->parent.rank);
  infos.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
  infos.flag(PMIX_SPAWNED);
}

// Slurm's server has all of these (_set_procdatas in pmixp_client.c). libpmix derives the last four
// from the two maps, but only if no rank has data of its own.
void add_each_rank(Infos& infos, const exchange::Roster& roster, const Context& context) {
  std::map<int, std::vector<int>> ranks_of_app;
  for (int rank = 0; rank < roster.size(); ++rank) {
    ranks_of_app[roster.appnum_of_rank[rank]].push_back(rank);
  }
  for (size_t number = 0; number < roster.nodes.size(); ++number) {
    const exchange::Roster::Node& node = roster.nodes[number];
    for (size_t local = 0; local < node.ranks.size(); ++local) {
      const int own = node.ranks[local];
      const std::vector<int>& app = ranks_of_app[roster.appnum_of_rank[own]];
      Infos rank;
      rank.rank(PMIX_RANK, own);
      rank.rank(PMIX_GLOBAL_RANK, own);
      rank.rank(PMIX_APP_RANK, std::lower_bound(app.begin(), app.end(), own) - app.begin());
      rank.rank(PMIX_APPLDR, app.front());
      rank.number(PMIX_APPNUM, roster.appnum_of_rank[own]);
      rank.number(PMIX_NODEID, number);
      rank.add(PMIX_HOSTNAME, node.name);
      rank.number<uint16_t>(PMIX_LOCAL_RANK, local, PMIX_UINT16);
      rank.number<uint16_t>(PMIX_NODE_RANK, local, PMIX_UINT16);
      add_parent(rank, context);
      infos.add(PMIX_PROC_DATA, rank);
    }
  }
}

}  // namespace

pmix_proc_t pmix_name(const std::string& job, pmix_rank_t rank) {
  pmix_proc_t name{{}, rank};
  job.copy(name.nspace, PMIX_MAX_NSLEN);
  return name;
}

void start_pmix_server(pmix_server_module_t& upcalls, const PmixAddress& address,
                       bool shared_store) {
  setenv("PMIX_MCA_psec", "native", 1);
  // PMIX_BFROP_BUFFER_NON_DESC, as the clients are told. A build for debugging has another default.
  setenv("PMIX_MCA_bfrops_base_default_type", "1", 1);
  setenv("PMIX_MCA_gds", shared_store ? release::shared_stores : "hash", 1);
  setenv("PMIX_MCA_ptl", release::transports, 1);
  // The agent must see a fence among one node's ranks too, to know that they have started.
  setenv("PMIX_MCA_pmix_server_fence_localonly_opt", "0", 1);
  // hwloc's plugins load X11, OpenCL and libxml2, for devices that MPIs do not ask about.
  setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
  Infos infos;
  infos.add(PMIX_SERVER_NSPACE, address.name);
  infos.rank(PMIX_SERVER_RANK, address.node);
  infos.add(PMIX_HOSTNAME, address.node_name);
  infos.add(PMIX_SERVER_TMPDIR, address.folder);
  infos.add(PMIX_SYSTEM_TMPDIR, address.folder);
  if (const char* key = release::share_topology) infos.flag(key);
  check_pmix(PMIx_server_init(&upcalls, infos.data(), infos.size()), "PMIx_server_init");
}

void register_pmix_job(const Context& context, const std::string& folder, bool rank_keys) {
  const std::string job = context.pmix_name();
  exchange::Roster roster = *context.node.roster();
  const int node = context.node.alone() ? 0 : context.step().node;
  // Where two components of a heterogeneous job share a host, each server has it by its true name.
  for (exchange::Roster::Node& other : roster.nodes) {
    if (other.name == context.step().node_name) std::swap(other.name, roster.nodes[node].name);
  }
  Words names;
  Words rank_lists;
  for (const exchange::Roster::Node& entry : roster.nodes) {
    names.push_back(entry.name);
    rank_lists.push_back(fmt::format("{}", fmt::join(entry.ranks, ",")));
  }
  const std::vector<int>& local = roster.nodes[node].ranks;
  Infos infos;
  infos.add(PMIX_JOBID, job);
  infos.number(PMIX_JOB_SIZE, roster.size());
  for (const char* key : {PMIX_UNIV_SIZE, PMIX_MAX_PROCS}) {
    infos.number(key, std::max(context.room(), roster.size()));
  }
  add_parent(infos, context);
  add_map(infos, PMIX_NODE_MAP, PMIx_generate_regex, join(names, ","));
  add_map(infos, PMIX_PROC_MAP, PMIx_generate_ppn, join(rank_lists, ";"));
  infos.add(PMIX_LOCAL_PEERS, rank_lists[node]);
  infos.number(PMIX_LOCAL_SIZE, local.size());
  infos.number(PMIX_NODE_SIZE, local.size());
  if (!folder.empty()) {
    // Open MPI 4.1 removes this as it ends, and the task's next program needs libpmix's files.
    const std::string own = folder + "/job";
    mkdir(own.c_str(), 0700);
    infos.add(PMIX_TMPDIR, own);
    infos.add(PMIX_NSDIR, own);
    infos.flag(PMIX_TDIR_RMCLEAN);
  }
  const std::string mapping = wire::format_mapping(roster.node_of_rank);
  if (!mapping.empty()) infos.add(PMIX_ANL_MAP, mapping);  // MPICH up to 4.2 asks for it.
  if (!context.birth()) infos.number<bool>(PMIX_SPAWNED, 0, PMIX_BOOL);
  const bool has_several = has(roster.appnum_of_rank, 1);
  if (!has_several) infos.number(PMIX_APPNUM, 0);
  if (rank_keys || has_several || context.birth() || release::describes_each_rank) {
    add_each_rank(infos, roster, context);
  }
  check_pmix(PMIx_server_register_nspace(pmix_name(job, 0).nspace, static_cast<int>(local.size()),
                                         infos.data(), infos.size(), nullptr, nullptr),
             "PMIx_server_register_nspace");
}

void register_pmix_kin(const std::string& job, int size) {
  Infos infos;
  infos.add(PMIX_JOBID, job);
  infos.number(PMIX_JOB_SIZE, size);
  check_pmix(PMIx_server_register_nspace(pmix_name(job, 0).nspace, 0, infos.data(), infos.size(),
                                         nullptr, nullptr),
             "PMIx_server_register_nspace");
}

void expect_pmix_clients(const std::string& job, int count) {
  Infos infos;
  infos.flag(PMIX_REGISTER_NODATA);
  check_pmix(PMIx_server_register_nspace(pmix_name(job, 0).nspace, count, infos.data(),
                                         infos.size(), nullptr, nullptr),
             "PMIx_server_register_nspace");
}

void forget_pmix_job(const std::string& job) {
  PMIx_server_deregister_nspace(pmix_name(job, 0).nspace, nullptr, nullptr);
}

// All at once: PMIx 4.2 miscounts a fence among some ranks that begins before all are registered.
void register_pmix_clients(const std::string& job, const std::vector<int>& ranks, uid_t user,
                           gid_t group) {
  for (const int rank : ranks) {
    const pmix_proc_t name = pmix_name(job, rank);
    check_pmix(PMIx_server_register_client(&name, user, group, nullptr, nullptr, nullptr),
               "PMIx_server_register_client");
  }
}

// These are the variables of PMIx_server_setup_fork, in pmix_server.c of 3.2 to 6.1.
Edits pmix_variables(const PmixAddress& server, const std::string& job, int rank) {
  Edits edits = {Edit::set("PMIX_NAMESPACE", job),
                 Edit::set("PMIX_RANK", std::to_string(rank)),
                 Edit::set("PMIX_HOSTNAME", server.node_name),
                 Edit::set("PMIX_VERSION", fmt::format("{}", fmt::join(release::version(), "."))),
                 Edit::set("PMIX_SERVER_TMPDIR", server.folder),
                 Edit::set("PMIX_SYSTEM_TMPDIR", server.folder),
                 Edit::set("PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC"),
                 Edit::set("PMIX_SECURITY_MODE", "native"),
                 Edit::set("PMIX_MCA_psec", "native"),
                 Edit::set("PMIX_GDS_MODULE", "hash"),
                 Edit::set("PMIX_MCA_gds", "hash")};
  const std::string uri =
      fmt::format("{}.{};tcp4://127.0.0.1:{}", server.name, server.node, server.port);
  for (const std::string& format : release::message_formats()) {
    edits.push_back(Edit::set("PMIX_SERVER_URI" + format, uri));
  }
  return edits;
}

Edits shared_store_variables(const std::string& job, int rank) {
  const pmix_proc_t name = pmix_name(job, rank);
  char** variables = nullptr;
  check_pmix(PMIx_server_setup_fork(&name, &variables), "PMIx_server_setup_fork");
  Edits edits = {Edit::unset("PMIX_MCA_gds")};
  for (char** entry = variables; entry && *entry; ++entry) {
    const std::string text = *entry;
    free(*entry);
    if (!starts_with_any(text, {"PMIX_GDS_MODULE=", "PMIX_DSTORE_"})) continue;
    edits.push_back(Edit::set(text.substr(0, text.find('=')), text.substr(text.find('=') + 1)));
  }
  free(variables);
  return edits;
}

}  // namespace mpicheck::agent
