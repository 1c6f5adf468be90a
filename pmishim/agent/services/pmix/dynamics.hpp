// PMIx's spawn, connect, disconnect and groups.
#pragma once

#include "pmishim/agent/services/pmix/door.hpp"
#include "pmishim/agent/services/pmix/kin.hpp"

namespace mpicheck::agent {

// Adds them to the upcalls. The other three must last as long as libpmix's server.
void serve_pmix_dynamics(pmix_server_module_t& upcalls, Context& context, PmixKin& kin,
                         const PmixDoor& door);

}  // namespace mpicheck::agent
