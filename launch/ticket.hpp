// What srun's plugin tells the nodes, and each node's plugin tells its launchers.
#pragma once

#include <tuple>

#include "launch/mode.hpp"

namespace mpicheck {

// Slurm forwards names that start with SLURM even under --export=NONE.
// The launcher removes all of these before it starts the program.
namespace handoff {
constexpr const char* ticket = "SLURM_MPI_CHECK_TICKET";
constexpr const char* hub = "SLURM_MPI_CHECK_HUB";  // slurmstepd removes it before any prolog
constexpr const char* program = "SLURM_MPI_CHECK_PROGRAM";
constexpr const char* arguments = "SLURM_MPI_CHECK_ARGUMENTS";  // for a TaskProlog
constexpr const char* hidden_preload = "SLURM_MPI_CHECK_HIDDEN_PRELOAD";
constexpr const char* extra_preload = "SLURM_MPI_CHECK_EXTRA_PRELOAD";
constexpr const char* error_prefix = "SLURM_MPI_CHECK_ERROR_PREFIX";
constexpr std::array<const char*, 7> all = {ticket,         hub,           program,     arguments,
                                            hidden_preload, extra_preload, error_prefix};
constexpr std::string_view argument_separator = "\x1f";
}  // namespace handoff

// How the nodes reach the hub.
enum class Reach : uint8_t {
  None,      // the step has no hub beside srun
  Sure,      // as they reach srun
  Doubtful,  // SrunPortRange was full, so a firewall may be in the way
  Meeting,   // there is no plugin: the first node runs the hub, and Slurm's libpmi tells where
};

struct Ticket {
  // From srun.
  Mode mode = Mode::Off;
  bool asked = false;        // by the user, rather than by the site's default
  bool typed_none = false;   // the user typed --mpi=none
  bool multi_prog = false;   // --multi-prog
  bool own_input = false;    // --input gives each task or node a file of its own
  bool terminal = false;     // --pty
  bool keeps_going = false;  // -K0 or --no-kill
  Reach reach = Reach::None;

  // From slurmstepd.
  bool mixed = false;           // ranks may run different programs
  bool speaks = false;          // this task reports on its program even without a hub
  bool syslog = false;          // log=syslog
  bool argv0_replaced = false;  // the program's name is in handoff::program alone
  int app = 0;                  // orders the programs of a mixed step
  int ledger_fd = -1;
  int doorbell_fd = -1;      // none under warn, where the ledger is for the watcher alone
  std::string installation;  // its folder, which the launcher cannot find once it is replaced
  std::string node_address;  // NodeAddr
  std::string socket_token;  // unguessable names, so that no other user can take them first
  std::string scratch_token;

  auto fields() {
    return std::tie(mode, asked, typed_none, multi_prog, own_input, terminal, keeps_going, reach,
                    mixed, speaks, syslog, argv0_replaced, app, ledger_fd, doorbell_fd,
                    installation, node_address, socket_token, scratch_token);
  }

  std::string text() const;
  static std::optional<Ticket> parse(std::string_view text);

  // The private folder of a bridged step on one node is the first of these that can be made.
  Words scratch_folders() const {
    return {"/dev/shm/mpi-check." + scratch_token, "/tmp/mpi-check." + scratch_token};
  }
};

}  // namespace mpicheck
