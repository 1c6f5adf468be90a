// Starting libpmix's server library, and telling it about the step.
#pragma once

#include <pmix_server.h>

#include "launch/step.hpp"
#include "pmishim/exchange/roster.hpp"

namespace mpicheck::agent {

// Throws if the status is an error.
void check_pmix(pmix_status_t status, const char* call);

// Also discovers the topology, once, for all of the node's ranks.
// Every PMIx client has the hash store, which gives each rank a copy of all data. With
// `shared_store`, clients that can will read one in shared memory instead.
void start_pmix_server(pmix_server_module_t& upcalls, const std::string& job,
                       const std::string& node_name, int node, const std::string& folder,
                       bool shared_store);

void register_pmix_job(const std::string& job, const exchange::Roster& roster, int node,
                       const std::string& folder);

// What leads a rank to the server.
Edits pmix_variables(const std::string& job, int rank, bool shared_store);

pmix_proc_t pmix_name(const std::string& job, pmix_rank_t rank);

}  // namespace mpicheck::agent
