// Fills libpmix's store with other worlds' data, ahead of clients that are older than PMIx 4.
//
// When libpmix has had to ask us for data, it answers in its own format and not in the client's
// (pmix_pending_resolve in pmix_server_get.c of 4.2.2 and 5.0.7). What it already holds, it answers
// rightly. Only a client can make it ask, so a short-lived process of ours is one.
#pragma once

#include "pmishim/agent/services/pmix/job.hpp"

namespace mpicheck::agent {

// Its namespace.
inline std::string pmix_fetcher_name(const Context& context) {
  return context.job_name() + ".fetcher";
}

void prefetch_pmix_data(Context& context, const PmixAddress& server,
                        const std::vector<Member>& owners, io::Callback on_end);

}  // namespace mpicheck::agent
