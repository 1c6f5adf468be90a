#include "pmishim/agent/services/pmix/service.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "base/socket_owner.hpp"
#include "pmishim/agent/socket_hooks.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::agent {
namespace {

using exchange::Answer;
using exchange::Group;

PmixService* the_service = nullptr;

// When a namespace is registered, libpmix repeats its open requests for data of that namespace, and
// would free each twice (pmix_pending_nspace_requests in pmix_server_get.c of 4.2.2 and 5.0.7).
class OpenRequests {
 public:
  bool add(void* token) {
    const std::lock_guard<std::mutex> hold(lock_);
    return tokens_.insert(token).second;
  }
  void remove(void* token) {
    const std::lock_guard<std::mutex> hold(lock_);
    tokens_.erase(token);
  }

 private:
  std::mutex lock_;
  std::set<void*> tokens_;
} open_requests;

std::string make_first(const Words& folders) {
  const auto made = std::find_if(folders.begin(), folders.end(), [](const std::string& folder) {
    return mkdir(folder.c_str(), 0700) == 0;
  });
  return made == folders.end() ? "" : *made;
}

// Setting up the shared store takes about as long as this many gets through the server.
bool shared_store_pays(const Step& step) {
  return step.local_ranks.size() * step.layout.tasks() > 256;
}

}  // namespace

struct Upcalls {
  template <typename MakeJob>
  static pmix_status_t post(pmix_status_t accepted, MakeJob make_job) noexcept {
    return post_upcall(the_service->context_.loop, accepted, make_job);
  }

  static PmixService::OnAnswer reply_to(pmix_modex_cbfunc_t callback, void* token) {
    return [callback, token](Answer data) {
      auto* kept = new std::string(data ? std::move(*data) : "");
      callback(
          data ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, kept->data(), kept->size(), token,
          [](void* bytes) { delete static_cast<std::string*>(bytes); }, kept);
    };
  }

  static pmix_status_t finalized(const pmix_proc_t* client, void* /*object*/,
                                 pmix_op_cbfunc_t /*callback*/, void* /*token*/) {
    if (the_service->job_ != client->nspace) return PMIX_OPERATION_SUCCEEDED;
    return post(PMIX_OPERATION_SUCCEEDED, [&] {
      return [rank = static_cast<int>(client->rank)] {
        the_service->trace(fmt::format("rank {} asks: PMIx finalize", rank));
        the_service->door_.finalized(rank);
      };
    });
  }

  static pmix_status_t abort(const pmix_proc_t* client, void* /*object*/, int status,
                             const char* /*message*/, pmix_proc_t* /*victims*/, size_t /*count*/,
                             pmix_op_cbfunc_t callback, void* token) {
    return post(PMIX_SUCCESS, [&] {
      return [rank = static_cast<int>(client->rank), status, callback, token] {
        the_service->trace(fmt::format("rank {} asks: PMIx abort with code {}", rank, status));
        rules::Node& node = the_service->context_.node;
        node.abort(rank, status);
        // Without the plugin, Slurm kills the agent as soon as the node's last rank has exited, and
        // the abort would be lost. So that rank waits to be killed.
        if (callback && (node.alone() || node.setup().gets_statuses)) callback(PMIX_SUCCESS, token);
      };
    });
  }

  static pmix_status_t fence(const pmix_proc_t* names, size_t count, const pmix_info_t* /*info*/,
                             size_t /*info_count*/, char* data, size_t size,
                             pmix_modex_cbfunc_t callback, void* token) {
    // pmix_server.h says so only after PMIx 6.1, but no release frees this (pmix_server_fence).
    const std::unique_ptr<char, void (*)(void*)> owner(data, free);
    return post(PMIX_SUCCESS, [&] {
      return [members = the_service->kin_.members_of(names, count),
              bytes = std::string(data ? data : "", size), callback, token] {
        if (!members) return reply_to(callback, token)(std::nullopt);
        the_service->fence(*members, bytes, reply_to(callback, token));
      };
    });
  }

  static pmix_status_t direct_modex(const pmix_proc_t* name, const pmix_info_t* /*info*/,
                                    size_t /*count*/, pmix_modex_cbfunc_t callback, void* token) {
    if (!open_requests.add(token)) return PMIX_SUCCESS;
    return post(PMIX_SUCCESS, [&] {
      return [owners = the_service->kin_.members_of(name, 1), callback, token] {
        const auto reply = [callback, token](Answer data) {
          open_requests.remove(token);
          reply_to(callback, token)(std::move(data));
        };
        if (!owners) return reply(std::nullopt);
        the_service->trace(fmt::format("a rank asks: PMIx data of rank {}", owners->front().rank));
        the_service->kin_.fetch(owners->front(), reply);
      };
    });
  }

  static void own_data_ready(pmix_status_t status, char* data, size_t size, void* token) {
    const std::shared_ptr<PmixService::OnAnswer> on_answer(
        static_cast<PmixService::OnAnswer*>(token));
    post(status, [&] {
      const Answer answer =
          status == PMIX_SUCCESS ? Answer(std::string(data ? data : "", size)) : Answer();
      return [on_answer, answer] { (*on_answer)(answer); };
    });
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
    module.client_finalized = finalized;
    module.abort = abort;
    module.fence_nb = fence;
    module.direct_modex = direct_modex;
    module.job_control = job_control;
    return module;
  }
};

std::unique_ptr<PmixServer> PmixServer::open(Context& context, const Words& folders,
                                             bool shared_store) {
  require_socket_owners();
  return std::make_unique<PmixService>(context, folders, shared_store);
}

PmixService::PmixService(Context& context, const Words& folders, bool shared_store)
    : context_(context),
      job_(context.pmix_name()),
      names_(context, Upcalls::table()),
      door_(context, {[this] { return wake(); }, [this] { recount(); }, [this] { renew(); }}),
      folder_(make_first(folders)),
      shared_store_(agent::release::has_shared_store && shared_store && in_memory() &&
                    shared_store_pays(context.step())),
      // Without a folder, libpmix does without its files.
      address_{job_ + ".agents", context.step().node, context.step().node_name, door_.port(),
               folder_.empty() ? "/nonexistent" : folder_},
      waker_(context.loop, [this] { wake(); }) {
  the_service = this;
  serve_pmix_dynamics(Upcalls::table(), context, kin_, door_);
}

PmixService::~PmixService() {
  if (stage_ >= Stage::Running) PMIx_server_finalize();
  remove_tree(folder_);
}

void PmixService::prepare(const Offer& offer) {
  if (shared_store_ || offer.pmix_start == PmixStart::BeforeTasks) start();
}

void PmixService::start() {
  if (stage_ != Stage::Asleep) return;
  stage_ = Stage::Failed;
  trace("the PMIx server starts");
  divert_listener([&] { start_pmix_server(Upcalls::table(), address_, shared_store_); });
  stage_ = Stage::Running;
}

// If it cannot start, the other flavors go on.
bool PmixService::wake() {
  try {
    start();
  } catch (const std::runtime_error& error) {
    context_.node.notice(rules::wording::pmix_cannot_start(error.what()));
  }
  register_what_is_known();
  return stage_ >= Stage::Running;
}

// The second call comes after libpmix has seen every hang-up that preceded the first.
void PmixService::recount() const {
  for (int pass = 0; pass < 2; ++pass) expect_pmix_clients(job_, local_count());
}

void PmixService::renew() {
  recount();
  forget_pmix_job(job_);
  stage_ = Stage::Running;
  register_what_is_known();
}

void PmixService::trace(const std::string& text) const {
  if (context_.trace) context_.trace(text);
}

int PmixService::local_count() const {
  return context_.node.alone() ? 1 : static_cast<int>(context_.step().local_ranks.size());
}

void PmixService::register_what_is_known() {
  if (stage_ < Stage::Running || admitted_ == 0) return;
  const exchange::Roster* roster = context_.node.roster();
  const Stage before = std::exchange(stage_, roster ? Stage::KnowsWorld : Stage::KnowsClients);
  if (stage_ == before) return;
  const Step& step = context_.step();
  if (roster) {
    register_pmix_job(context_, folder_, offer_.pmix_rank_keys);
  } else {
    shared_store_ = false;
    expect_pmix_clients(job_, local_count());
  }
  if (before == Stage::Running) {
    register_pmix_clients(job_, context_.node.alone() ? std::vector{0} : step.local_ranks,
                          offer_.passage.user.value_or(geteuid()),
                          offer_.passage.group.value_or(getegid()));
  }
}

void PmixService::open_world() {
  register_what_is_known();
  door_.open();
}

Edits PmixService::admit(int rank, const Offer& offer) {
  offer_ = offer;
  if (offer.pmix_groups) door_.expect_groups();
  // A turn of the loop later, when the node's last task is on its way.
  const bool is_last = ++admitted_ == context_.step().local_ranks.size();
  if (is_last && offer.pmix_start == PmixStart::BesideTasks) waker_.start_in({});
  register_what_is_known();
  Edits edits = pmix_variables(address_, job_, rank);
  if (shared_store_ && offer.pmix_shared_store) extend(edits, shared_store_variables(job_, rank));
  // On Omni-Path, Open MPI 5 needs a key that a family's ranks share and no other on the node has.
  const uint64_t key = uint64_t{context_.step().job_number} << 32 | context_.first_step();
  edits.push_back(Edit::set_default("OMPI_MCA_orte_precondition_transports",
                                    fmt::format("{0:016x}-{0:016x}", key)));
  if (in_memory() && context_.step().local_ranks.size() > 1) {
    // Here Open MPI's segments go with the folder, even if Slurm kills the agent with the step.
    extend(edits, {Edit::set_default("OMPI_MCA_btl_vader_backing_directory", folder_),
                   Edit::set_default("OMPI_MCA_osc_sm_backing_directory", folder_)});
  }
  return edits;
}

void PmixService::fence(const PmixKin::Members& members, std::string_view data,
                        OnAnswer on_answer) {
  if (!kin_.are_own(members)) {
    return kin_.meet("fence", members, "", [on_answer](const auto& meeting) {
      on_answer(meeting ? Answer("") : std::nullopt);
    });
  }
  const int size = context_.node.roster()->size();
  std::vector<int> ranks;
  for (const Member& member : members) ranks.push_back(member.rank);
  if (!ranks.empty() && ranks.back() >= size) return on_answer(std::nullopt);
  // MPICH 5.0 also fences among the first ranks of the nodes.
  if (!ranks.empty() && (ranks[0] < 0 || ranks.size() == static_cast<size_t>(size))) ranks.clear();
  trace(fmt::format("the ranks ask: PMIx fence of {} with {} bytes",
                    ranks.empty() ? "all" : number_ranges(ranks), data.size()));
  const Group group{Protocol::Pmix, std::move(ranks)};
  std::vector<OnAnswer>& waiting = fences_[group].waiting;
  waiting.push_back(std::move(on_answer));
  if (waiting.size() == 1) context_.node.contribute(group, data);
}

void PmixService::deliver(const Group& group, std::string_view bytes) {
  fences_.at(group).data += bytes;
}

void PmixService::release(const Group& group) {
  Fence fence = std::move(fences_.extract(group).mapped());
  trace(fmt::format("the ranks get: PMIx fence over, with {} bytes", fence.data.size()));
  for (const OnAnswer& on_answer : fence.waiting) on_answer(std::exchange(fence.data, {}));
}

void PmixService::fetch_own_data(int rank, OnAnswer on_answer) {
  if (!wake()) return on_answer(std::nullopt);
  const pmix_proc_t owner = pmix_name(job_, rank);
  auto* token = new OnAnswer(std::move(on_answer));
  const pmix_status_t status = PMIx_server_dmodex_request(&owner, Upcalls::own_data_ready, token);
  if (status != PMIX_SUCCESS) Upcalls::own_data_ready(status, nullptr, 0, token);
}

void PmixService::drain() {
  context_.loop.run_posted();
  door_.notice_hang_ups();
}

}  // namespace mpicheck::agent
