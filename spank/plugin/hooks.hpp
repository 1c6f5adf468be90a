// What the plugin does on each side. dispatch.cpp connects these to Slurm.
#pragma once

#include "launch/installation.hpp"
#include "launch/ledger.hpp"
#include "launch/site_options.hpp"
#include "launch/ticket.hpp"
#include "spank/plugin/hub_keeper.hpp"
#include "spank/plugin/spank.hpp"

namespace mpicheck::plugin {

// Where slurmstepd holds the launcher open. It has few descriptors when it loads its plugins.
// From 64 on, Linux would grow its table, which takes a process with threads 10 ms.
constexpr int launcher_fd = 60;

struct State {
  SiteOptions site;
  Installation installation;
  std::optional<Mode> typed_mode;
  std::optional<std::string> typed_preload;
  std::string type_variable;     // SLURM_MPI_TYPE, as the user set it
  std::optional<Ticket> ticket;  // absent if this step is left alone
  std::string hidden_preload;

  // In srun.
  std::unique_ptr<HubKeeper> hub_keeper;
  pid_t srun = 0;
  bool has_launched = false;
  int exit_code = 0;

  // In slurmstepd.
  Fd launcher;
  Fd host_root;
  HubContact hub;
  std::string birth;  // of a spawned step, as it came: only the user's processes decode it
  std::optional<Ledger> ledger;
  Fd doorbell, agents_doorbell;
  uint32_t tasks_ended = 0;
};

State& state();

// In srun, sbatch and salloc.
namespace submit {
void leave_outer_bridge();
void register_options(spank_t spank);
void pass_to_job(spank_t spank);
void mark_step();
void prepare_launch(spank_t spank);
void close_hub();
}  // namespace submit

// In slurmstepd.
namespace node {
void prepare_step(spank_t spank);
void insert_launcher(spank_t spank);
void record_task_end(spank_t spank);
void clean_up(spank_t spank);
}  // namespace node

}  // namespace mpicheck::plugin
