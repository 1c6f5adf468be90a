#include "pmishim/agent/services/pmix/dynamics.hpp"

#include "pmishim/agent/services/pmix/job.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::agent {
namespace {

using Meeting = std::optional<exchange::Meeting>;

Context* the_context = nullptr;
PmixKin* the_kin = nullptr;
const PmixDoor* the_door = nullptr;

void add_keys(Pairs& keys, const pmix_info_t* infos, size_t count) {
  for (const auto& [theirs, ours] : {std::pair{PMIX_WDIR, "wdir"},
                                     {PMIX_HOST, "host"},
                                     {PMIX_HOSTFILE, "hostfile"},
                                     {PMIX_PREFIX, "path"}}) {
    const pmix_value_t* value = find_info(infos, count, theirs);
    if (value && value->type == PMIX_STRING && value->data.string) {
      keys.push_back({ours, value->data.string});
    }
  }
}

SpawnRequest::Program program_of(const pmix_app_t& app, const pmix_info_t* job, size_t count) {
  SpawnRequest::Program program{words_of(app.argv), app.maxprocs, {}, words_of(app.env)};
  if (program.command.empty()) program.command.emplace_back();
  if (app.cmd) program.command[0] = app.cmd;
  if (app.cwd) program.keys.push_back({"wdir", app.cwd});
  add_keys(program.keys, job, count);
  add_keys(program.keys, app.info, app.ninfo);
  return program;
}

pmix_status_t spawn(const pmix_proc_t* client, const pmix_info_t* infos, size_t info_count,
                    const pmix_app_t* apps, size_t count, pmix_spawn_cbfunc_t callback,
                    void* token) {
  return post_upcall(the_context->loop, PMIX_SUCCESS, [&] {
    SpawnRequest request;
    for (const pmix_app_t* app = apps; app != apps + count; ++app) {
      request.programs.push_back(program_of(*app, infos, info_count));
    }
    const auto on_start = [callback, token](std::optional<World> world) {
      pmix_proc_t child = pmix_name(world ? the_context->pmix_name(*world) : "", 0);
      if (!world) return callback(PMIX_ERR_JOB_FAILED_TO_LAUNCH, child.nspace, token);
      // A child that has already ended stays unknown, and has started all the same.
      the_kin->introduce({*world}, [=](bool /*is_known*/) mutable {
        callback(PMIX_SUCCESS, child.nspace, token);
      });
    };
    return [rank = static_cast<int>(client->rank), request, on_start] {
      std::optional<Parent> parent = the_door->process_of(rank);
      if (!parent) return on_start(std::nullopt);
      parent->on_start = on_start;
      the_context->spawn(std::move(*parent), request);
    };
  });
}

pmix_status_t meet(const char* purpose, const pmix_proc_t* names, size_t count,
                   pmix_op_cbfunc_t callback, void* token) {
  return post_upcall(the_context->loop, PMIX_SUCCESS, [&] {
    return [=, members = the_kin->members_of(names, count)] {
      if (!members) {
        the_context->node.notice(rules::wording::stranger_to_family());
        return callback(PMIX_ERR_NOT_SUPPORTED, token);
      }
      the_kin->meet(purpose, *members, "", [=](const Meeting& meeting) {
        const auto end = [=] { callback(meeting ? PMIX_SUCCESS : PMIX_ERR_UNREACH, token); };
        meeting && the_door->has_client_before({4}) ? the_kin->prefetch(*members, end) : end();
      });
    };
  });
}

pmix_status_t connect(const pmix_proc_t* names, size_t count, const pmix_info_t* /*infos*/,
                      size_t /*info_count*/, pmix_op_cbfunc_t callback, void* token) {
  return meet("connect", names, count, callback, token);
}

pmix_status_t disconnect(const pmix_proc_t* names, size_t count, const pmix_info_t* /*infos*/,
                         size_t /*info_count*/, pmix_op_cbfunc_t callback, void* token) {
  return meet("disconnect", names, count, callback, token);
}

void answer_group(exchange::Meeting meeting, std::vector<pmix_proc_t> names,
                  pmix_info_cbfunc_t callback, void* token) {
  auto results = std::make_unique<Infos>();
  results->number<size_t>(PMIX_GROUP_CONTEXT_ID, meeting.number, PMIX_SIZE);
  const pmix_data_array_t members{PMIX_PROC, names.size(), names.data()};
  results->add(PMIX_GROUP_MEMBERSHIP, &members, PMIX_DATA_ARRAY);
  const pmix_byte_object_t bytes{meeting.bytes.data(), meeting.bytes.size()};
  if (bytes.size > 0) results->add(PMIX_GROUP_ENDPT_DATA, &bytes, PMIX_BYTE_OBJECT);
  Infos* kept = results.release();
  callback(
      PMIX_SUCCESS, kept->data(), kept->size(), token,
      [](void* infos) { delete static_cast<Infos*>(infos); }, kept);
}

pmix_status_t group(pmix_group_operation_t operation, char* name, const pmix_proc_t* names,
                    size_t count, const pmix_info_t* infos, size_t info_count,
                    pmix_info_cbfunc_t callback, void* token) {
  // To any other answer, PMIx 5.0.7 makes this call a second time (pmix_server_grpdestruct).
  if (operation == PMIX_GROUP_DESTRUCT && find_info(infos, info_count, PMIX_GROUP_LOCAL_ONLY)) {
    return PMIX_OPERATION_SUCCEEDED;
  }
  return post_upcall(the_context->loop, PMIX_SUCCESS, [&] {
    const pmix_value_t* data = find_info(infos, info_count, PMIX_GROUP_ENDPT_DATA);
    const bool makes = operation == PMIX_GROUP_CONSTRUCT;
    return
        [callback, token, makes, purpose = fmt::format("{} group {}", makes ? "make" : "end", name),
         members = the_kin->members_of(names, count), all = std::vector(names, names + count),
         bytes = data ? std::string(data->data.bo.bytes, data->data.bo.size) : ""] {
          const auto end = [=](pmix_status_t status) {
            callback(status, nullptr, 0, token, nullptr, nullptr);
          };
          const auto other = the_door->client_of_other_group_format();
          if (other || !members) {
            the_context->node.notice(
                other ? rules::wording::other_group_format(*other, release::version())
                      : rules::wording::stranger_to_family());
            return end(PMIX_ERR_NOT_SUPPORTED);
          }
          the_kin->meet(purpose, *members, the_kin->are_own(*members) ? bytes : "",
                        [=](const Meeting& meeting) {
                          meeting&& makes ? answer_group(*meeting, all, callback, token)
                                          : end(meeting ? PMIX_SUCCESS : PMIX_ERR_UNREACH);
                        });
        };
  });
}

}  // namespace

void serve_pmix_dynamics(pmix_server_module_t& upcalls, Context& context, PmixKin& kin,
                         const PmixDoor& door) {
  the_context = &context;
  the_kin = &kin;
  the_door = &door;
  upcalls.spawn = spawn;
  upcalls.connect = connect;
  upcalls.disconnect = disconnect;
  release::serve_groups(upcalls, group);
}

}  // namespace mpicheck::agent
