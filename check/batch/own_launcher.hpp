// A program under an MPI's own mpirun or mpiexec, which serves PMI in place of Slurm.
#pragma once

#include "check/assessment.hpp"

namespace mpicheck::batch {

struct OwnLauncher {
  enum class Make {
    Hydra,  // MPICH's, MVAPICH's and Intel MPI's
    Orte,   // Open MPI's, up to 4.1
    Prrte,  // Open MPI's, from 5.0 on
  };
  Make make = Make::Hydra;
  std::string path;

  // By the file's content, since every make has the same names.
  static std::optional<OwnLauncher> recognise(const std::string& path);
  std::string title() const;
};

// `situation` gives the environment and the layout; its type of --mpi plays no part.
Assessment assess_under(const OwnLauncher& launcher, const Facts& facts,
                        const Situation& situation);

}  // namespace mpicheck::batch
