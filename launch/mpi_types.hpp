#pragma once

#include "base/system.hpp"

namespace mpicheck {

// The values that --mpi accepts, as `srun --mpi=list` finds them. Empty without a Slurm.
inline Words installed_mpi_types(const Words& plugin_folders) {
  constexpr std::string_view prefix = "mpi_";
  Words types;
  for (const std::string& folder : plugin_folders) {
    if (types.empty()) types.emplace_back("none");  // Slurm 23.11 has no file for it.
    for (const std::string& file : list_folder(folder)) {
      if (!starts_with(file, prefix) || !ends_with(file, ".so")) continue;
      const std::string type = file.substr(prefix.size(), file.rfind('.') - prefix.size());
      if (!has(types, type)) types.push_back(type);
    }
  }
  return types;
}

}  // namespace mpicheck
