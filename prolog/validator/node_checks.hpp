// Is this node fit to launch MPI? Only local files are read.
#pragma once

#include "check/finding.hpp"
#include "launch/installation.hpp"

namespace mpicheck::validator {

// An error is a fault of the node that no user can cause.
Findings check_node(const Environment& env, const Installation& installation);

}  // namespace mpicheck::validator
