// How a node finds the hub and introduces itself.
#pragma once

#include <tuple>

#include "base/environment.hpp"

namespace mpicheck {

// Each side proves itself with one half of the secret.
struct HubContact {
  static constexpr size_t half_size = 32;

  int port = 0;
  std::string secret;

  static HubContact with_new_secret(int port);
  std::string nodes_proof() const { return secret.substr(0, half_size); }
  std::string hubs_proof() const { return secret.substr(std::min(half_size, secret.size())); }
  auto fields() { return std::tie(port, secret); }
};

// Takes the same time wherever the two differ.
bool same_secret(std::string_view offered, std::string_view secret);

// The address that srun's launch came from, which slurmstepd also calls for the tasks' output.
inline std::string srun_host(const Environment& env) {
  return env.get("SLURM_SRUN_COMM_HOST");
}

// Whether a node takes part in the bridge, and if not, why.
enum class Presence : uint8_t {
  Serving,
  TasksEnded,
  NeverStarted,  // its tasks ended before their programs could start
  OnSlurm,
  NoPmi,
  NoAgent,
  AgentFailed,
  AgentDied,
};

// A node's first frame on a link.
struct Hello {
  std::string proof;
  int node = 0;
  int nodes = 1;
  int tasks = 1;
  std::string name;
  uint64_t position = 0;  // see Link
  Presence presence = Presence::Serving;
  std::string cause;    // of NoAgent
  uint32_t serial = 0;  // of a spawned step, which calls the hub of its family's first step too
  std::optional<int> exit_code;  // for srun; such a caller says nothing else

  auto fields() {
    return std::tie(proof, node, nodes, tasks, name, position, presence, cause, serial, exit_code);
  }
};

// The answer to a Hello.
struct Welcome {
  std::string proof;
  uint64_t position = 0;
  auto fields() { return std::tie(proof, position); }
};

constexpr size_t greeting_limit = 1024;

// Tells the hub that this node will have no agent, so that nobody waits for it. False if there is
// no hub or it cannot be reached.
bool excuse_node(const HubContact& hub, const Environment& env, int node, Presence presence,
                 const std::string& cause);

// For a step of one task, which has no link to the hub beside srun. Returns when that has heard.
void tell_exit_code(const HubContact& hub, const Environment& env, int exit_code);

// The hub's descriptors: its listener, and a socket on which it reads the secret. On that it later
// writes srun's exit code, if it ends the step, and it leaves when srun closes the other end.
constexpr int hub_listener_fd = 3;
constexpr int hub_control_fd = 4;
// The hub's argument if SIGTERM may not move srun to end the step.
constexpr std::string_view hub_avoids_sigterm = "--avoid-sigterm";

}  // namespace mpicheck
