#include "pmishim/agent/services/pmix_groups.hpp"

#include "base/record.hpp"
#include "pmishim/agent/services/pmix_job.hpp"

namespace mpicheck::agent {
namespace {

using exchange::Answer;

PmixGroups* the_groups = nullptr;

// One node's part in making a group. Each proposes an ID that no other group can get, and the
// greatest is taken.
struct Part {
  uint64_t context_id = 0;
  std::string endpoints;
  auto fields() { return std::tie(context_id, endpoints); }
};

pmix_status_t status_of(const Answer& answer) {
  return answer ? PMIX_SUCCESS : PMIX_ERR_BAD_PARAM;
}

}  // namespace

std::optional<std::vector<int>> ranks_of(const pmix_proc_t* members, size_t count,
                                         std::string_view job) {
  std::vector<int> ranks;
  for (size_t index = 0; index < count; ++index) {
    if (job != members[index].nspace) return std::nullopt;
    ranks.push_back(static_cast<int>(members[index].rank));
  }
  return ranks;
}

struct GroupUpcalls {
  static pmix_status_t connect(const pmix_proc_t* members, size_t count,
                               const pmix_info_t* /*infos*/, size_t /*info_count*/,
                               pmix_op_cbfunc_t callback, void* token) {
    return post_upcall(the_groups->context_.loop, PMIX_SUCCESS, [&] {
      return [ranks = ranks_of(members, count, the_groups->job_), callback, token] {
        if (!ranks) return callback(PMIX_ERR_NOT_SUPPORTED, token);
        the_groups->fence_(*ranks, "",
                           [=](const Answer& answer) { callback(status_of(answer), token); });
      };
    });
  }

  static pmix_status_t group(pmix_group_operation_t operation, char* /*name*/,
                             const pmix_proc_t* members, size_t count, const pmix_info_t* infos,
                             size_t info_count, pmix_info_cbfunc_t callback, void* token) {
    return post_upcall(the_groups->context_.loop, PMIX_SUCCESS, [&] {
      const pmix_value_t* data = find_info(infos, info_count, PMIX_GROUP_ENDPT_DATA);
      return [operation, ranks = ranks_of(members, count, the_groups->job_), callback, token,
              endpoints = data ? std::string(data->data.bo.bytes, data->data.bo.size) : ""] {
        const auto end = [=](pmix_status_t status) {
          callback(status, nullptr, 0, token, nullptr, nullptr);
        };
        if (!ranks) return end(PMIX_ERR_NOT_SUPPORTED);
        if (operation == PMIX_GROUP_CONSTRUCT) {
          return the_groups->construct(*ranks, endpoints, callback, token);
        }
        the_groups->fence_(*ranks, "", [end](const Answer& answer) { end(status_of(answer)); });
      };
    });
  }
};

PmixGroups::PmixGroups(Context& context, pmix_server_module_t& upcalls, Fence fence)
    : context_(context), fence_(std::move(fence)) {
  the_groups = this;
  upcalls.connect = GroupUpcalls::connect;
  upcalls.disconnect = GroupUpcalls::connect;
  upcalls.group = GroupUpcalls::group;
}

void PmixGroups::construct(std::vector<int> ranks, std::string endpoints,
                           pmix_info_cbfunc_t callback, void* token) {
  const uint64_t proposal =
      uint64_t{++constructed_} << 32 | static_cast<uint32_t>(context_.step().node);
  std::vector<pmix_proc_t> members(ranks.size());
  std::transform(ranks.begin(), ranks.end(), members.begin(),
                 [this](int rank) { return pmix_name(job_, rank); });
  fence_(std::move(ranks), frame(Part{proposal, std::move(endpoints)}),
         [=](const Answer& answer) mutable {
           Part whole;
           for (std::string_view rest = answer ? *answer : std::string_view(); !rest.empty();) {
             const size_t size = whole_frame(rest, exchange::frame_limit);
             const auto part = unframe<Part>(rest.substr(0, size));
             whole.context_id = std::max(whole.context_id, part.context_id);
             whole.endpoints += part.endpoints;
             rest.remove_prefix(size);
           }
           auto results = std::make_unique<Infos>();
           results->number<size_t>(PMIX_GROUP_CONTEXT_ID, whole.context_id, PMIX_SIZE);
           // A client of PMIx 5 fails without it (construct_cbfunc in pmix_client_group.c
           // of 5.0.7).
           const pmix_data_array_t membership{PMIX_PROC, members.size(), members.data()};
           results->add(PMIX_GROUP_MEMBERSHIP, &membership, PMIX_DATA_ARRAY);
           const pmix_byte_object_t bytes{whole.endpoints.data(), whole.endpoints.size()};
           if (bytes.size > 0) results->add(PMIX_GROUP_ENDPT_DATA, &bytes, PMIX_BYTE_OBJECT);
           Infos* kept = results.release();
           callback(
               status_of(answer), kept->data(), kept->size(), token,
               [](void* infos) { delete static_cast<Infos*>(infos); }, kept);
         });
}

}  // namespace mpicheck::agent
