// Without the plugin, how the nodes learn where the first one runs the hub: one barrier of srun's
// key-value service, in which each node poses as a rank. munge keeps other users from reading it.
// Slurm's libpmi cannot be cancelled and exits on errors, so it runs in a child process.
#pragma once

#include "launch/hub_call.hpp"
#include "launch/step.hpp"
#include "pmishim/io/channel.hpp"

namespace mpicheck::agent {

struct Directions {
  std::string host;
  HubContact hub;
  auto fields() { return std::tie(host, hub); }
};

class Meeting {
 public:
  // Only the first node has `directions` to give. A meeting that fails never calls back.
  Meeting(io::Loop& loop, const Step& step, const Environment& env, const Directions& directions,
          std::function<void(const Directions&)> on_done);

 private:
  std::optional<io::Channel> child_;
};

// The body of `mpi-check-agent meet LIBPMI`. The directions come in and go out on descriptor 0.
int meeting_main(const std::string& libpmi);

}  // namespace mpicheck::agent
