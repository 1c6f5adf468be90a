// A task for which the check cannot be made runs as it would have.
#pragma once

#include "launch/ledger.hpp"
#include "report/manner.hpp"

namespace mpicheck::launch {

Message unchecked(std::string cause);

// The node's first such task tells the hub, which holds the other nodes back from the bridge and
// tells the user. Failing that, the task that `speaks` does. The ledger may be null.
void run_unchecked(Ledger* ledger, const Environment& env, bool speaks, const Manner& manner,
                   const std::string& cause);

}  // namespace mpicheck::launch
