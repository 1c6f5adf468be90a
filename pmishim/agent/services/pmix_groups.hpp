// PMIx's connect, disconnect and groups among the ranks of one step. Each is a fence of its
// members.
#pragma once

#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/services/pmix_calls.hpp"

namespace mpicheck::agent {

// A wildcard is negative. Nothing if one of them is of another job.
std::optional<std::vector<int>> ranks_of(const pmix_proc_t* members, size_t count,
                                         std::string_view job);

class PmixGroups {
 public:
  using Fence = std::function<void(std::vector<int>, std::string, exchange::Requests::OnAnswer)>;

  PmixGroups(Context& context, pmix_server_module_t& upcalls, Fence fence);
  PmixGroups(const PmixGroups&) = delete;
  PmixGroups& operator=(const PmixGroups&) = delete;

 private:
  friend struct GroupUpcalls;

  void construct(std::vector<int> ranks, std::string endpoints, pmix_info_cbfunc_t callback,
                 void* token);

  Context& context_;
  const std::string job_ = context_.job_name();
  Fence fence_;
  uint32_t constructed_ = 0;
};

}  // namespace mpicheck::agent
