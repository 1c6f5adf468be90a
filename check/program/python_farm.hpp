// Follows the task's number through Python code, to see if it decides more than binding.
#pragma once

#include "check/program/python_source.hpp"

namespace mpicheck::python {

// Why the tasks may do separate work, as in "uses SLURM_PROCID"; else empty.
std::string separate_work_in(const std::vector<Statement>& statements);

}  // namespace mpicheck::python
