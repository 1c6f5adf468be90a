// The part of Slurm that Slurm's libpmi brings into a program. It need not be this node's Slurm.
#pragma once

#include "check/families/family.hpp"

namespace mpicheck {

struct SlurmLibrary {
  std::string name;           // libslurm_pmi.so, or libslurm.so.N
  std::string path;           // empty if it is missing
  std::string release;        // "22.05"; empty if unknown
  std::string plugin_folder;  // where it looks unless slurm.conf has a PluginDir; empty if unknown
  std::string plugins_release;  // of the plugins there; empty if there are none
};

// Nothing if none of the runtime's clients is Slurm's libpmi.
std::optional<SlurmLibrary> find_slurm_library(const Runtime& runtime, const Image& image);

}  // namespace mpicheck
