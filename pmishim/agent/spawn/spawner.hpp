// Starts the steps that this node's ranks spawn, each with an srun of its own.
#pragma once

#include "check/site/slurm_files.hpp"
#include "pmishim/agent/links/hub_link.hpp"
#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/spawn/order.hpp"

namespace mpicheck::agent {

class Spawner {
 public:
  Spawner(Context& context, HubLink& hub, const Environment& step_env)
      : context_(context), hub_(hub), step_env_(step_env) {}

  // `task` stands for the parent's process where its connection does not tell which that is.
  void spawn(Parent parent, pid_t task, SpawnRequest request);

  void dismiss(Serial serial) const;
  pid_t process_of(rules::ProcessId spawner) const { return spawners_.at(spawner); }

 private:
  struct Pending {
    Parent parent;
    std::string program;  // for messages
    Birth birth;
    Order order;
  };

  void refuse(const Pending& spawn, const std::string& cause);
  void find_room(const std::shared_ptr<Pending>& spawn);
  void start(Pending& spawn, const exchange::Placement& placement);
  pid_t start_srun(const Pending& spawn, const exchange::Placement& placement) const;
  void reap();

  Context& context_;
  HubLink& hub_;
  const Environment& step_env_;
  std::string srun_ = find_slurm_command("srun", step_env_);
  std::map<Serial, pid_t> sruns_;
  std::map<rules::ProcessId, pid_t> spawners_;
  Fd child_signals_;
  std::optional<io::Event> reaper_;
};

}  // namespace mpicheck::agent
