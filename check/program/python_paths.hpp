// Where a Python finds its packages, told from files alone.
#pragma once

#include "base/environment.hpp"

namespace mpicheck::python {

// In the order of sys.path, without the script's folder.
Words package_folders(const std::string& python, const Environment& env);

// The compiled module of mpi4py in those; empty if there is none, or if it is chosen at run time.
std::string mpi4py_module(const Words& folders, const Environment& env);

}  // namespace mpicheck::python
