// The conversation between a task's launcher and its node's agent.
//
//   Ask ->              with one end of a socket pair, the rank's PMI_FD if it gets one
//       <- Held         the nodes have begun to meet, so there is no falling back
//       <- Start | End | Unchecked
//   Ended ->            in a bridged step, where the launcher stays as the parent
//       <- Release | End
//
// Say may come at any time. The agent holds no stdio, so its messages go through a launcher.
#pragma once

#include <variant>

#include "base/environment.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::launch {

struct Ask {
  Ticket ticket;
  Words command;  // as typed
  Environment env;
  std::string folder;
  auto fields() { return std::tie(ticket, command, env, folder); }
};

struct Ended {
  int wait_status = 0;
  auto fields() { return std::tie(wait_status); }
};

using Request = std::variant<Ask, Ended>;

struct Held {};

struct Say {
  std::string text;
  auto fields() { return std::tie(text); }
};

struct Start {
  Edits edits;
  bool supervise = false;
  bool pass_pmi_fd = false;
  std::string scratch_folder;  // for the launcher to remove if the agent dies
  auto fields() { return std::tie(edits, supervise, pass_pmi_fd, scratch_folder); }
};

// End as the program did.
struct Release {
  bool last = false;  // the agent is leaving too: wait for it
  auto fields() { return std::tie(last); }
};

// Kill the program, if it runs, and exit with this code.
struct End {
  int exit_code = 1;
  auto fields() { return std::tie(exit_code); }
};

// The check broke: run the program as it would have run.
struct Unchecked {
  std::string cause;
  auto fields() { return std::tie(cause); }
};

using Reply = std::variant<Held, Say, Start, Release, End, Unchecked>;

// Linux limits a command and its environment to 6 MiB.
constexpr size_t frame_limit = 16 << 20;

// The descriptors that a new agent inherits.
constexpr int listener_fd = 3;
constexpr int ledger_fd = 4;

// Set for the programs of a bridged step, where a nested `mpi-check run` has nothing to add.
constexpr const char* bridged_variable = "MPI_CHECK_BRIDGED_STEP";

}  // namespace mpicheck::launch
