// From the text of a batch script to the programs that it launches, and how.
#pragma once

#include "check/batch/calls.hpp"
#include "check/batch/options.hpp"
#include "launch/step.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::batch {

// One program of one call of a launcher.
struct Launch {
  int line = 0;
  std::string written;   // the whole call
  std::string obstacle;  // why it cannot be judged; empty if it can

  std::string launcher;  // as typed
  Environment launcher_env;
  Arguments command;
  Environment env;  // the program's
  std::optional<std::string> folder;
  std::optional<Layout> layout;
  Words doubts;  // what could make the real launch differ

  // Of srun.
  std::optional<std::string> type;  // of --mpi, unless the cluster's default holds
  Ticket ticket;                    // its mode is Off unless the script asks for one

  bool by_srun() const { return base_name(launcher) == "srun"; }
};

// As sbatch would start the script from `start`, given those options.
std::vector<Launch> find_launches(std::string_view script, Start start, const Segment& sbatch = {});

}  // namespace mpicheck::batch
