// What the agent needs from Slurm, through Slurm's own libpmi. Its calls cannot be cancelled and it
// exits on errors, so they run in child processes.
#pragma once

#include "launch/step.hpp"
#include "pmishim/agent/io/channel.hpp"
#include "pmishim/exchange/shape.hpp"

namespace mpicheck::agent {

// What a node needs to join the tree.
struct Directions {
  std::string error;  // if the meeting failed
  std::string secret;
  std::string contact;  // the address of Shape::first_contact
  auto fields() { return std::tie(error, secret, contact); }
};

// One barrier of srun's key-value service, in which each node poses as a rank. munge keeps other
// users from reading it. Create it before any thread: it forks.
class Meeting {
 public:
  struct Request {
    std::string libpmi;
    exchange::Shape shape;
    int node;
    std::string callback_host;  // where srun can reach this node
    std::string address;        // where other nodes can
  };

  Meeting(Loop& loop, const Request& request, std::function<void(const Directions&)> on_done);
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting();

 private:
  pid_t child_ = -1;
  std::optional<Channel> answer_;
};

// Has Slurm kill the step on every node.
void end_step(const std::string& libpmi);

// The body of `mpi-check-agent end-step LIBPMI`, which end_step runs.
int end_step_main(const std::string& libpmi);

// The names in a list such as "n[1-4]"; empty if Slurm's library cannot tell.
Words host_names(const std::string& libpmi, const std::string& list);

// The body of `mpi-check-agent host-names LIBPMI LIST`.
int host_names_main(const std::string& libpmi, const std::string& list);

}  // namespace mpicheck::agent
