// Looks for the MPI program behind a command that is none itself.
#pragma once

#include "check/program/target.hpp"

namespace mpicheck {

// The direct target, with its mpi4py if it is a Python whose own code imports that. After it come
// the few programs among its arguments that it can start and that may use MPI, in their order.
std::vector<Target> find_candidates(const Words& command, const Environment& env);

// Those that the text of a shell script always starts.
std::vector<Target> named_in_script(const Target& script, const Environment& env);

}  // namespace mpicheck
