#include "pmishim/agent/services/pmix_service.hpp"

#include <sys/stat.h>

#include <set>

#include "base/record.hpp"
#include "pmishim/agent/io/socket_guard.hpp"
#include "pmishim/agent/services/pmix_job.hpp"

namespace mpicheck::agent {
namespace {

using exchange::Letter;
using exchange::Subject;

PmixService* the_service = nullptr;

struct GroupArrival {
  std::vector<int> ranks;
  std::string data;
  auto fields() { return std::tie(ranks, data); }
};

std::set<int> nodes_of(const std::vector<int>& ranks, const exchange::Roster& roster) {
  std::set<int> nodes;
  for (const int rank : ranks) nodes.insert(roster.node_of_rank.at(rank));
  return nodes;
}

}  // namespace

// These run on libpmix's thread. Each copies its arguments and hands the work to the loop.
struct Upcalls {
  template <typename MakeJob>
  static pmix_status_t hand_over(pmix_status_t accepted, MakeJob make_job) noexcept {
    try {
      the_service->context_.loop.post(make_job());
      return accepted;
    } catch (const std::exception&) {
      return PMIX_ERR_NOMEM;
    }
  }

  static PmixService::Reply reply_to(pmix_modex_cbfunc_t callback, void* token) {
    return [callback, token](std::optional<std::string> data) {
      auto* kept = new std::string(data ? std::move(*data) : "");
      callback(
          data ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, kept->data(), kept->size(), token,
          [](void* bytes) { delete static_cast<std::string*>(bytes); }, kept);
    };
  }

  template <bool open>
  static pmix_status_t session(const pmix_proc_t* client, void* /*object*/,
                               pmix_op_cbfunc_t /*callback*/, void* /*token*/) {
    return hand_over(PMIX_OPERATION_SUCCEEDED, [&] {
      return [rank = static_cast<int>(client->rank)] { the_service->session_changed(rank, open); };
    });
  }

  static pmix_status_t abort(const pmix_proc_t* client, void* /*object*/, int status,
                             const char* /*message*/, pmix_proc_t* /*victims*/, size_t /*count*/,
                             pmix_op_cbfunc_t callback, void* token) {
    return hand_over(PMIX_SUCCESS, [&] {
      return [rank = static_cast<int>(client->rank), status, callback, token] {
        the_service->context_.abort(rank, status);
        if (callback) callback(PMIX_SUCCESS, token);
      };
    });
  }

  static pmix_status_t fence(const pmix_proc_t* members, size_t count, const pmix_info_t* /*info*/,
                             size_t /*info_count*/, char* data, size_t size,
                             pmix_modex_cbfunc_t callback, void* token) {
    return hand_over(PMIX_SUCCESS, [&] {
      std::vector<int> ranks;  // A wildcard is negative as an int.
      for (size_t index = 0; index < count; ++index) {
        ranks.push_back(static_cast<int>(members[index].rank));
      }
      return [ranks, bytes = std::string(data ? data : "", size), callback, token]() mutable {
        the_service->fence(std::move(ranks), std::move(bytes), reply_to(callback, token));
      };
    });
  }

  static pmix_status_t direct_modex(const pmix_proc_t* owner, const pmix_info_t* /*info*/,
                                    size_t /*count*/, pmix_modex_cbfunc_t callback, void* token) {
    if (the_service->job_ != owner->nspace) return PMIX_ERR_NOT_FOUND;
    return hand_over(PMIX_SUCCESS, [&] {
      return [rank = static_cast<int>(owner->rank), callback, token] {
        the_service->fetch(rank, reply_to(callback, token));
      };
    });
  }

  static void own_data_ready(pmix_status_t status, char* data, size_t size, void* token) {
    const std::unique_ptr<Letter> request(static_cast<Letter*>(token));
    hand_over(status, [&] {
      const Words answer = status == PMIX_SUCCESS ? Words{{data ? data : "", size}} : Words();
      return [to = request->from, id = request->id, bytes = encode(answer)] {
        the_service->context_.team.post(to, Subject::ModexReply, id, bytes);
      };
    });
  }

  static pmix_status_t spawn(const pmix_proc_t* /*client*/, const pmix_info_t* /*info*/,
                             size_t /*info_count*/, const pmix_app_t* /*apps*/, size_t /*count*/,
                             pmix_spawn_cbfunc_t /*callback*/, void* /*token*/) {
    return hand_over(PMIX_ERR_NOT_SUPPORTED,
                     [] { return [] { the_service->context_.refuse_spawn(); }; });
  }

  // libpmix accepts Open MPI's requests to remove its shared memory only if this upcall exists.
  static pmix_status_t job_control(const pmix_proc_t* /*client*/, const pmix_proc_t* /*targets*/,
                                   size_t /*count*/, const pmix_info_t* /*directives*/,
                                   size_t /*directive_count*/, pmix_info_cbfunc_t /*callback*/,
                                   void* /*token*/) {
    return PMIX_ERR_NOT_SUPPORTED;
  }

  static pmix_server_module_t& table() {
    static pmix_server_module_t module{};
    module.client_connected = session<true>;
    module.client_finalized = session<false>;
    module.abort = abort;
    module.fence_nb = fence;
    module.direct_modex = direct_modex;
    module.spawn = spawn;
    module.job_control = job_control;
    return module;
  }
};

PmixService::PmixService(const Context& context, std::string folder, bool shared_store)
    : context_(context), job_(context.job_name()), folder_(std::move(folder)) {
  the_service = this;
  require_socket_owners();
  checked(mkdir(folder_.c_str(), 0700), "creating a folder in /dev/shm");
  try {
    const Step& step = context.step();
    // Setting up the shared store takes about as long as this many gets through the server.
    const bool pays = step.local_ranks.size() * step.layout.tasks() > 256;
    start_pmix_server(Upcalls::table(), job_, context.team.name_of(step.node), step.node, folder_,
                      shared_store && pays);
  } catch (const std::exception&) {
    remove_tree(folder_);
    throw;
  }
}

PmixService::~PmixService() {
  PMIx_server_finalize();
  remove_tree(folder_);
}

Edits PmixService::admit(const Rank& rank) {
  if (!std::exchange(registered_, true)) {
    register_pmix_job(job_, *context_.team.roster(), context_.step().node, folder_);
  }
  Edits edits = pmix_variables(job_, rank.number, rank.plan.offer.pmix_shared_store);
  // On Omni-Path, Open MPI 5 needs a key that all ranks share and no other step on the node has.
  const uint64_t key = uint64_t{context_.step().job_number} << 32 | context_.step().number;
  edits.push_back(Edit::set_default("OMPI_MCA_orte_precondition_transports",
                                    fmt::format("{0:016x}-{0:016x}", key)));
  if (rank.plan.offer.open_mpi) {
    // Here its segments go with the folder, even if the step is killed.
    extend(edits, {Edit::set_default("OMPI_MCA_btl_vader_backing_directory", folder_),
                   Edit::set_default("OMPI_MCA_osc_sm_backing_directory", folder_)});
  }
  return edits;
}

void PmixService::session_changed(int rank, bool open) {
  Rank* local = context_.ranks.find(rank);
  if (!local) return;
  local->pmix.open = false;
  if (!open) return;
  local->pmix.begin();
  context_.watchdog.wait_begun();
}

uint32_t PmixService::expect(Reply reply) {
  waiting_[++next_id_] = std::move(reply);
  return next_id_;
}

void PmixService::fence(std::vector<int> ranks, std::string data, Reply reply) {
  const exchange::Roster& roster = *context_.team.roster();
  std::sort(ranks.begin(), ranks.end());
  if (ranks.empty() || ranks[0] < 0 || ranks.size() == static_cast<size_t>(roster.size())) {
    if (fence_reply_) return reply(std::nullopt);
    fence_reply_ = std::move(reply);
    context_.team.gather().contribute(exchange::Topic::Pmix, std::move(data));
    if (fence_reply_) context_.watchdog.wait_begun();
  } else if (ranks.back() >= roster.size()) {
    reply(std::nullopt);
  } else {
    // MPICH 5.0 fences among the first ranks of the nodes.
    const int leader = *nodes_of(ranks, roster).begin();
    context_.team.post(leader, Subject::GroupArrival, expect(std::move(reply)),
                       encode(GroupArrival{ranks, std::move(data)}));
  }
}

void PmixService::join_group(const Letter& arrival) {
  const auto [ranks, data] = decode<GroupArrival>(arrival.bytes);
  Group& group = groups_[ranks];
  group.arrived.push_back(arrival.from);
  group.ids.push_back(arrival.id);
  group.data += data;
  if (group.arrived.size() < nodes_of(ranks, *context_.team.roster()).size()) return;
  const Group whole = std::move(groups_.extract(ranks).mapped());
  const std::string bytes = encode(Words{whole.data});
  for (size_t index = 0; index < whole.arrived.size(); ++index) {
    context_.team.post(whole.arrived[index], Subject::GroupRelease, whole.ids[index], bytes);
  }
}

void PmixService::fetch(int rank, Reply reply) {
  const exchange::Roster& roster = *context_.team.roster();
  if (rank < 0 || rank >= roster.size()) return reply(std::nullopt);
  context_.team.post(roster.node_of_rank[rank], Subject::ModexRequest, expect(std::move(reply)),
                     encode(rank));
}

void PmixService::send_own_data(const Letter& request) {
  const pmix_proc_t owner = pmix_name(job_, decode<int>(request.bytes));
  auto* token = new Letter(request);
  const pmix_status_t status = PMIx_server_dmodex_request(&owner, Upcalls::own_data_ready, token);
  if (status != PMIX_SUCCESS) Upcalls::own_data_ready(status, nullptr, 0, token);
}

void PmixService::receive(const exchange::Chunk& chunk) {
  gathered_ += chunk.bytes;
  if (!chunk.last) return;
  context_.watchdog.wait_over();
  std::exchange(fence_reply_, nullptr)(std::exchange(gathered_, {}));
}

void PmixService::receive(const Letter& letter) {
  const bool is_request =
      letter.subject == Subject::ModexRequest || letter.subject == Subject::GroupArrival;
  if (is_request && !letter.returned) {
    letter.subject == Subject::ModexRequest ? send_own_data(letter) : join_group(letter);
  } else if (is_request || !letter.returned) {
    Words answer = letter.returned ? Words() : decode<Words>(letter.bytes);
    if (auto entry = waiting_.extract(letter.id)) {
      entry.mapped()(answer.empty() ? std::nullopt : std::optional(std::move(answer[0])));
    }
  }
}

}  // namespace mpicheck::agent
