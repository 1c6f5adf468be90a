// Finds the MPI behind a Python command by reading files, without running Python.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

bool is_python(std::string_view path);

// The compiled module of mpi4py that `command` imports; empty if it plainly imports none, or if
// the choice is made at run time.
std::string find_mpi4py(const std::string& python, const Words& command, const Environment& env);

}  // namespace mpicheck
