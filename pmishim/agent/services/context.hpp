// What the servers share.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pmishim/agent/watchdog.hpp"

namespace mpicheck::agent {

struct Context {
  Loop& loop;
  Team& team;
  Ranks& ranks;
  Watchdog& watchdog;

  const Step& step() const { return *ranks.step(); }
  // Unique among the steps that can share a node: MPIs name their shared memory after it.
  std::string job_name() const { return "mpi-check." + step().id(); }

  void abort(int rank, int exit_code) const {
    // srun shows only the low byte, and an abort must not look like success by accident.
    const int code = exit_code % 256 == 0 && exit_code != 0 ? 1 : exit_code & 0xff;
    team.fail(code, fatal_message(fmt::format("rank {} on node {} called abort with code {}", rank,
                                              step().node_name, exit_code),
                                  "abort"));
  }

  void refuse_spawn() const {
    team.post(0, exchange::Subject::Notice, 0,
              "mpi-check: error: spawn is not supported by the bridge. [spawn]\n"
              "  Start the program with mpirun or, for MPICH, with --mpi=pmi2 --mpi-check=warn.\n");
  }
};

}  // namespace mpicheck::agent
