// In srun: holds the hub's port, and starts the hub when a node first calls. So a step that needs
// no hub costs one idle thread.
#pragma once

#include <pthread.h>

#include "launch/hub_call.hpp"
#include "launch/installation.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::plugin {

class HubKeeper {
 public:
  // Leaves `spare` ports of SrunPortRange to srun, or all of them. Throws if there can be no hub.
  HubKeeper(const Installation& installation, std::optional<int> spare);
  HubKeeper(const HubKeeper&) = delete;
  HubKeeper& operator=(const HubKeeper&) = delete;

  const HubContact& contact() const { return contact_; }
  Reach reach() const { return reach_; }

  // Lets the hub say its last words. Returns srun's exit code, if the hub has ended the step.
  std::optional<int> close();

 private:
  void start_hub_when_called() noexcept;

  Words command_;
  Environment env_;
  HubContact contact_;
  Reach reach_ = Reach::Sure;
  Fd listener_, ours_, hubs_;
  pthread_t thread_{};
};

}  // namespace mpicheck::plugin
