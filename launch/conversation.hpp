// The conversation between a task's launcher and its node's agent: one Ask, and one Reply.
// With the Ask goes one end of a socket pair, which becomes the rank's PMI_FD if it gets one.
#pragma once

#include <variant>

#include "base/environment.hpp"
#include "launch/passage.hpp"
#include "launch/spawn.hpp"
#include "launch/ticket.hpp"
#include "report/message.hpp"

namespace mpicheck::launch {

struct Ask {
  Ticket ticket;
  Words command;  // as typed
  Environment env;
  std::string folder;
  std::optional<Birth> birth;
  auto fields() { return std::tie(ticket, command, env, folder, birth); }
};

enum class Connection : uint8_t { Slurm, Bridge, BridgeByDescriptor };

// Say the messages, apply the edits and exec.
struct Start {
  Connection connection = Connection::Slurm;
  Edits edits;
  Words command;  // empty for the one that was typed
  Messages messages;
  Passage passage;
  auto fields() { return std::tie(connection, edits, command, messages, passage); }
};

// The step is refused, and its message has been given.
struct Refuse {
  int exit_code = 1;
  auto fields() { return std::tie(exit_code); }
};

// The check broke: run the program as it would have run.
struct Unchecked {
  std::string cause;
  auto fields() { return std::tie(cause); }
};

using Reply = std::variant<Start, Refuse, Unchecked>;

// Linux limits a command and its environment to 6 MiB.
constexpr size_t frame_limit = 16 << 20;

// The descriptors that a new agent inherits. Those that do not apply are /dev/null.
constexpr int listener_fd = 3;
constexpr int voice_fd = 4;  // a task's stderr
constexpr int ledger_fd = 5;
constexpr int doorbell_fd = 6;  // slurmstepd writes a byte when it has recorded a task's end
constexpr int container_root_fd = 7;
constexpr int output_fd = 8;  // a task's stdout, for the steps that are spawned

// The descriptors that a program inherits from us lie above those that shells and users pick.
constexpr int first_descriptor_of_ours = 20;

// Set for the programs of a bridged step, where a nested `mpi-check run` has nothing to add.
constexpr const char* bridged_variable = "MPI_CHECK_BRIDGED_STEP";

}  // namespace mpicheck::launch
