// Where this node's Slurm keeps the files that we need.
#pragma once

#include "check/elf/elf_file.hpp"
#include "check/site/slurm_conf.hpp"
#include "launch/mpi_types.hpp"

namespace mpicheck {

// Slurm's own libpmi, through which the agents meet; empty if it is not installed.
std::string find_slurm_libpmi(const Environment& env);

// Empty if it is not installed.
std::string find_slurm_command(const std::string& name, const Environment& env);

Words find_plugin_folders(const SlurmConf& conf, const Environment& env);

// "22.05": Slurm loads a plugin only if this much of the version is its own. Empty if unknown.
std::string release_of(const ElfFile& plugin);
std::string installed_release(const Words& plugin_folders);

}  // namespace mpicheck
