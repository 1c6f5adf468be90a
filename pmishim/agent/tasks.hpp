// The tasks of this node: their launchers' calls, and their ends.
#pragma once

#include <map>

#include "launch/conversation.hpp"
#include "launch/ledger.hpp"
#include "launch/step.hpp"
#include "pmishim/io/channel.hpp"

namespace mpicheck::agent {

// Tasks are counted within the node.
class Tasks {
 public:
  Tasks(io::Loop& loop, Fd listener);

  std::function<void(size_t task, launch::Ask)> on_ask;
  // It comes again with the status if the process was seen to end before Slurm told how.
  std::function<void(size_t task, std::optional<int> wait_status)> on_end;

  // Both are known from the first Ask on. There is no ledger without the plugin.
  const Step& step() const { return step_; }
  const std::optional<Ledger>& ledger() const { return ledger_; }

  // Under warn too, where the agent serves nobody.
  const Ledger* ledger_for_log() const;

  void reply(size_t task, const launch::Reply& reply);
  void reply_to_all(const launch::Reply& reply);
  Fd take_pmi_socket(size_t task) { return std::move(tasks_.at(task).pmi_socket); }

  // Whether Slurm has stopped the job. Without cgroups it does not stop the agent too.
  bool are_suspended() const;
  void kill_all() const;
  pid_t process_of(int rank) const;

  // Tells slurmstepd whether the step must go on for the sake of those that it has spawned.
  void mark_children(bool any_run);

 private:
  struct Task {
    pid_t pid = 0;  // from its call until it ends
    bool called = false;
    bool status_told = false;
    std::shared_ptr<io::Channel> launcher;
    Fd pmi_socket;
    Fd process;
    std::unique_ptr<io::Event> exit_watch;
  };

  void admit(Fd socket);
  void hear(int caller, launch::Ask ask);
  void begin(const Step& step, const Ticket& ticket);
  void watch(size_t index);
  void poll_processes();
  void process_ended(size_t index);
  void read_ledger();

  io::Loop& loop_;
  io::Listener listener_;
  std::map<int, std::shared_ptr<io::Channel>> callers_;  // by descriptor, until they have asked
  Step step_;
  std::vector<Task> tasks_;
  size_t called_ = 0;
  bool children_run_ = false;
  std::optional<Ledger> ledger_, ledger_under_warn_;
  std::optional<io::Channel> doorbell_;
  io::Event poller_;
};

}  // namespace mpicheck::agent
