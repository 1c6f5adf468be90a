// Follows the task's number through Python code, to see if it decides more than binding.
#pragma once

#include "check/program/python_source.hpp"

namespace mpicheck::python {

enum class Role {
  Program,  // it uses MPI itself, and may well draw random numbers or ask for its host
  Wrapper,  // the user's own, which starts an MPI program
  Tool,     // an installed package that does, such as conda
};

// Why the tasks may do separate work, as in "uses SLURM_PROCID"; else empty.
std::string separate_work_in(const std::vector<Statement>& statements, Role role);

}  // namespace mpicheck::python
