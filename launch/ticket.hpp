// What srun's plugin tells the nodes, and each node's plugin tells its launchers.
#pragma once

#include <tuple>

#include "base/environment.hpp"
#include "launch/scope.hpp"
#include "report/manner.hpp"

namespace mpicheck {

// The launcher removes all of these before it starts the program.
namespace handoff {
// From srun. Slurm forwards names that start with SLURM even under --export=NONE.
constexpr const char* ticket = "SLURM_MPI_CHECK_TICKET";
constexpr const char* hub = "SLURM_MPI_CHECK_HUB";  // slurmstepd removes it before any prolog
constexpr const char* extra_preload = "SLURM_MPI_CHECK_EXTRA_PRELOAD";
// From an agent, through the srun of a spawned step. slurmstepd removes this too before any prolog.
constexpr const char* birth = "SLURM_MPI_CHECK_BIRTH";

// From slurmstepd. The hook 50-slurm-pmi.sh of enroot 4.1 (line 24) gives all of a node's tasks the
// SLURM_ variables of the first, and takes each line of a value for a variable. So these avoid it.
constexpr const char* task_ticket = "MPI_CHECK_TASK_TICKET";
constexpr const char* program = "MPI_CHECK_TASK_PROGRAM";
constexpr const char* arguments = "MPI_CHECK_TASK_ARGUMENTS";  // for a TaskProlog
constexpr const char* hidden_preload = "MPI_CHECK_TASK_PRELOAD";
constexpr const char* error_prefix = "MPI_CHECK_TASK_ERROR_PREFIX";
constexpr const char* shown_program =
    "SLURM_MPI_CHECK_PROGRAM";  // on one line, for a site's prolog

constexpr std::array<const char*, 9> all = {ticket,         hub,          extra_preload,
                                            task_ticket,    program,      arguments,
                                            hidden_preload, error_prefix, shown_program};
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
  bool asked = false;        // for this step, rather than by the site's default
  bool typed_none = false;   // the user typed --mpi=none
  bool multi_prog = false;   // --multi-prog
  bool own_input = false;    // --input gives each task or node a file of its own
  bool terminal = false;     // --pty
  bool keeps_going = false;  // -K0 or --no-kill
  Reach reach = Reach::None;
  Scope scope;  // of the mode, if that is the site's default
  Manner manner;

  // From slurmstepd.
  bool mixed = false;           // ranks may run different programs
  bool speaks = false;          // this task reports on its program even without a hub
  bool syslog = false;          // log=syslog
  bool argv0_replaced = false;  // the program's name is in handoff::program alone
  int app = 0;                  // orders the programs of a mixed step
  int birth_fd = -1;            // only in a spawned step
  int ledger_fd = -1;
  int doorbell_fd = -1;   // none under warn, where the ledger is for the watcher alone
  int host_root_fd = -1;  // slurmstepd's root, for a task that another plugin puts into a container
  std::string host_network;  // the identity of its network namespace
  std::string installation;  // its folder, which the launcher cannot find once it is replaced
  std::string node_address;  // NodeAddr
  std::string socket_token;  // unguessable names, so that no other user can take them first
  std::string scratch_token;

  auto fields() {
    return std::tie(mode, asked, typed_none, multi_prog, own_input, terminal, keeps_going, reach,
                    scope, manner, mixed, speaks, syslog, argv0_replaced, app, birth_fd, ledger_fd,
                    doorbell_fd, host_root_fd, host_network, installation, node_address,
                    socket_token, scratch_token);
  }

  void set_mode(Mode chosen) {
    mode = chosen;
    manner.silent = chosen == Mode::Audit;
  }
  bool is_spawned() const { return birth_fd >= 0; }

  std::string text() const;
  static std::optional<Ticket> parse(std::string_view text);
  // The task's if there is one, else the step's, else one that asks for nothing.
  static Ticket from(const Environment& env);

  // The private folder of a bridged step on one node is the first of these that can be made.
  Words scratch_folders() const {
    return {"/dev/shm/mpi-check." + scratch_token, "/tmp/mpi-check." + scratch_token};
  }
  std::string topology_folder() const { return scratch_folders().front() + ".hardware"; }
};

}  // namespace mpicheck
