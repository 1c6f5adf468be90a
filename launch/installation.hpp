// Where the parts are. Each finds the others from its own path, so the prefix can move.
#pragma once

#include <string>

#include "base/system.hpp"

namespace mpicheck {

struct Installation {
  std::string folder;  // the private folder, <libdir>/mpi-check

  // From the path of a file in the private folder.
  static Installation beside(const std::string& file) { return {dir_name(real_path(file))}; }

  std::string launcher() const { return folder + "/mpi-check-launcher"; }
  std::string agent() const { return folder + "/mpi-check-agent"; }
  std::string hub() const { return folder + "/mpi-check-hub"; }
  std::string topology_finder() const { return folder + "/mpi-check-topology"; }
  std::string shim_folder() const { return folder + "/shim"; }
};

}  // namespace mpicheck
