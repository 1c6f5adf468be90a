// srun loads its MPI plugin before any hook can change --mpi, and exits if there is no such type.
// It has no allocation by then (init_srun in srun_job.c, from 22.05 to 26.05).
#pragma once

#include "launch/mode.hpp"
#include "report/manner.hpp"

namespace mpicheck::plugin {

// For an srun that is exiting. If `type` is not installed, it says which are and, in a mode that
// repairs, becomes an srun without it. `command_at` is the index of the command among srun's words.
void recover_from_missing_type(const std::string& type, size_t command_at, Mode mode,
                               const Manner& manner);

}  // namespace mpicheck::plugin
