// Memory that slurmstepd, the launchers and the agent of one node share. It has no name,
// and Slurm closes descriptors for prologs, so the hub's secret travels in it.
#pragma once

#include <chrono>
#include <memory>

#include "base/system.hpp"
#include "launch/hub_call.hpp"
#include "launch/logbook.hpp"

namespace mpicheck {

class Ledger {
 public:
  enum class Stage : uint8_t {
    Untouched,  // no task has come as far as its launcher
    Launching,
    AgentStarted,
    Excused,    // there is no agent, and the hub knows
    Unexcused,  // there is no agent, and the hub could not be told
  };

  static Ledger create(const HubContact& hub);
  explicit Ledger(Fd file);

  int fd() const { return file_.get(); }
  HubContact hub() const;
  pid_t creator() const;

  Stage stage() const;
  void set_stage(Stage stage);

  // As a task's environment has them. SPANK tells slurmstepd neither the node's name nor, in a
  // heterogeneous step, its step-wide number.
  int node() const;
  std::string node_name() const;
  void set_node(int node, const std::string& name);

  // Tasks are counted within the node.
  void record_end(size_t task, int wait_status);
  std::optional<int> wait_status(size_t task) const;
  // Returns at once if the task has ended, or else when it does or the time is up.
  void await_end(size_t task, std::chrono::nanoseconds time) const;

  // The watcher, and those of the node's first tasks that it is to watch. Each is 0 until it is
  // set.
  static constexpr size_t watched_tasks = 3;
  void set_watched(size_t task, pid_t process);
  pid_t watched(size_t task) const;
  void set_watcher(pid_t process);
  pid_t watcher() const;

  Logbook& logbook() const;
  void keep(const Draft& draft) const;

  // Waits until no other launcher has its turn. The turn lasts until end_turn, exec or exit.
  void take_turn() const;
  void end_turn() const;

  // The mark lasts until the agent exits or is killed. The process is then 0.
  void mark_agent() const;
  pid_t agent_process() const;

  // Whether steps that this node's ranks have spawned still run. That mark goes with the agent too.
  void mark_children(bool any_run) const;
  bool has_children() const;
  void await_children() const;

 private:
  struct Page;
  Fd file_;
  std::shared_ptr<Page> page_;
};

}  // namespace mpicheck
