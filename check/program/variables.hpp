// The variables that can change what is found out about a program.
#pragma once

#include "base/environment.hpp"

namespace mpicheck {

// Tasks that agree on these share one inspection.
inline Environment variables_that_matter(const Environment& env) {
  return env.select({"PATH=", "LD_", "GLIBC_TUNABLES=", "ASAN_OPTIONS=", "I_MPI_", "OMPI_MCA_",
                     "OPAL_", "FI_PROVIDER", "MPIR_CVAR_", "NVSHMEM_", "PYTHON", "MPI4PY_",
                     "PMIX_SECURITY_MODE="});
}

// Those, and the ones that lead a program to its server.
inline bool can_change_facts(const std::string& name) {
  return starts_with(name, "PMI") || contains(name, "_PMI_VERSION") ||
         !variables_that_matter(Environment({name + "="})).entries().empty();
}

}  // namespace mpicheck
