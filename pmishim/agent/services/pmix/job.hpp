// Starting libpmix's server library, and telling it about the step.
#pragma once

#include <pmix_server.h>

#include "pmishim/agent/services/context.hpp"

namespace mpicheck::agent {

// What a client must know of its server. It is settled before libpmix starts, so a task need not
// wait for that.
struct PmixAddress {
  std::string name;  // of the servers' namespace
  int node = 0;
  std::string node_name;
  int port = 0;
  std::string folder;
};

// Also discovers the topology, once, for all of the node's ranks.
// Every PMIx client has the hash store, which gives each rank a copy of all data. With
// `shared_store`, clients that can will read one in shared memory instead.
void start_pmix_server(pmix_server_module_t& upcalls, const PmixAddress& address,
                       bool shared_store);

// `folder` may be empty. With `rank_keys`, it takes 5 KB for each of the step's ranks for a moment.
void register_pmix_job(const Context& context, const std::string& folder, bool rank_keys);
void forget_pmix_job(const std::string& job);
// Another world of the family. Its ranks have other servers, even those on this node.
void register_pmix_kin(const std::string& job, int size);

// How many of the node's ranks a fence waits for. It needs no roster, and may be called again.
void expect_pmix_clients(const std::string& job, int count);
// The IDs are those that the clients will state.
void register_pmix_clients(const std::string& job, const std::vector<int>& ranks, uid_t user,
                           gid_t group);

// What leads a rank to the server, and to its hash store.
Edits pmix_variables(const PmixAddress& server, const std::string& job, int rank);
// What then leads it on to the shared store. Only a running libpmix can tell.
Edits shared_store_variables(const std::string& job, int rank);

pmix_proc_t pmix_name(const std::string& job, pmix_rank_t rank);

}  // namespace mpicheck::agent
