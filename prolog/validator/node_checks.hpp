// Is this node fit to launch MPI? Only local files are read.
#pragma once

#include "check/finding.hpp"
#include "launch/installation.hpp"

namespace mpicheck::validator {

// For draining, only a fault that is certain to break launches on this node is an error.
enum class Purpose { Advice, Draining };

Findings check_node(const Environment& env, const Installation& installation, Purpose purpose);

}  // namespace mpicheck::validator
