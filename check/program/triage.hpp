// What an executable's own file tells, without its libraries.
#pragma once

#include "check/program/target.hpp"

namespace mpicheck {

// Whether MPI could still turn up in it or in a child. Only the executable's own imports count:
// even ls reaches dlopen through its libraries.
bool can_start_or_load(const ElfFile& executable);

// Whether it may hold a PMI client of its own. All of them read a variable of their server.
bool may_embed_pmi(const ElfFile& file);

// Whether it calls MPI_Init itself, in C or in Fortran.
bool imports_mpi_init(const ElfFile& file);

// A script, or an executable that can start or load an MPI that it does not call itself.
bool is_opaque(const Target& target);

// Only a short cut: whatever has other than the system's usual libraries may.
bool may_use_mpi(const Target& target);

}  // namespace mpicheck
