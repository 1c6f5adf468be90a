// What the plugin does on each side. dispatch.cpp connects these to Slurm.
#pragma once

#include "launch/installation.hpp"
#include "launch/site_options.hpp"
#include "launch/ticket.hpp"
#include "spank/plugin/spank.hpp"

namespace mpicheck::plugin {

struct State {
  SiteOptions site;
  Installation installation;
  std::optional<Mode> typed_mode;
  std::optional<std::string> typed_preload;
  bool type_variable_was_none = false;
  std::optional<Ticket> ticket;  // absent if this step is left alone
  std::string hidden_preload;
  Fd launcher;
  Fd ledger;
};

State& state();

// In srun, sbatch and salloc.
namespace submit {
void leave_outer_bridge();
void register_options(spank_t spank);
void pass_to_job(spank_t spank);
void mark_step();
void wrap_multi_prog(spank_t spank);
}  // namespace submit

// In slurmstepd.
namespace node {
void prepare_step(spank_t spank);
void insert_launcher(spank_t spank);
void record_task_end(spank_t spank);
void remove_scratch(spank_t spank);
}  // namespace node

}  // namespace mpicheck::plugin
