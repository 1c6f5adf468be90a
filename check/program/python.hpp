// Reads the user's own Python code behind a command, without running Python.
#pragma once

#include "base/environment.hpp"
#include "check/program/python_farm.hpp"

namespace mpicheck {

bool is_python(std::string_view path);

// The script or the package that is run, and the modules that it imports from its own folder, its
// own package or PYTHONPATH. Other packages are not read.
struct PythonCode {
  enum class Imports { Never, Perhaps, Always };
  Imports imports_mpi = Imports::Never;
  std::string separate_work;  // as in "farm.py uses SLURM_PROCID"
  bool names_launcher = false;
  std::string spawn_call;  // such as MPIPoolExecutor

  static PythonCode read(const Words& command, const Words& package_folders, python::Role role);
};

}  // namespace mpicheck
