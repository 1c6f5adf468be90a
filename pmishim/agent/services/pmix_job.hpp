// Starting libpmix's server library, and telling it about the step.
#pragma once

#include <pmix_server.h>

#include "base/step.hpp"
#include "pmishim/exchange/roster.hpp"

namespace mpicheck::agent {

// Throws if the status is an error.
void check_pmix(pmix_status_t status, const char* call);

// Also discovers the topology, once, for all of the node's ranks.
void start_pmix_server(pmix_server_module_t& upcalls, const std::string& job,
                       const std::string& node_name, int node, const std::string& folder);

void register_pmix_job(const std::string& job, const exchange::Roster& roster, int node,
                       const std::string& folder);

// What leads a rank to the server.
Edits pmix_variables(const std::string& job, int rank);

pmix_proc_t pmix_name(const std::string& job, pmix_rank_t rank);

}  // namespace mpicheck::agent
