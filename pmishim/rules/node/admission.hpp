// When a node's tasks start, and on which server.
//
// A node that knows enough starts them at once. One that has a choice waits a little for the hub's
// decision, and then follows its own need.
#pragma once

#include "pmishim/rules/node/setup.hpp"

namespace mpicheck::rules {

// What the check concluded about one task.
struct Wish {
  Need need = Need::Nothing;
  Messages on_slurm, on_bridge;
  int exit_code = 1;  // of a refusal
  int app = 0;
  Messages on_call;      // if they refuse the program, its first PMI call ends the step
  bool speaks = false;   // it says its own messages; the hub says those of the others
  bool in_sight = true;  // its MPI, if it has one
  bool worse_on_bridge = false;
  bool calls_srun = false;    // with Slurm's libpmi, on the barrier that the nodes may meet through
  bool wants_roster = false;  // before it starts, if that comes soon
};

class Admission {
 public:
  struct Heard {
    exchange::Choice decision = exchange::Choice::Open;
    bool hub = false;
    bool roster = false;
  };
  struct Start {
    size_t task;
    exchange::Choice server;
    Messages messages;
    bool speaks;
  };

  explicit Admission(const Setup& setup) : setup_(setup), tasks_(setup.step.local_ranks.size()) {}

  void ask(size_t task, Wish wish);
  void end(size_t task);
  // A rank calls PMI. Returns what was held back until then, unless that refuses the step.
  Messages hear_call();
  void tick() { waited_ += asking_ > 0 ? 1 : 0; }

  // The tasks that may start now, and those that are turned away after a refusal.
  std::vector<Start> release(const Heard& heard);
  std::vector<size_t> turn_away();

  const exchange::Vote& vote() const { return vote_; }
  std::vector<int> apps() const;
  bool refuses_on_call() const { return refuses(on_call_); }
  bool holds_tasks() const { return asking_ > 0; }
  bool all_answered() const { return absent_ == 0 && asking_ == 0; }

 private:
  enum class Stage { Absent, Asking, Answered };
  struct Task {
    Stage stage = Stage::Absent;
    Wish wish;
  };

  void move(Task& task, Stage stage);
  exchange::Choice choose(const Heard& heard) const;
  delay::Ticks patience() const;
  bool may_start(const Wish& wish, const Heard& heard) const;
  Messages messages_for(const Wish& wish, exchange::Choice server, const Heard& heard) const;

  const Setup& setup_;
  std::vector<Task> tasks_;
  size_t absent_ = tasks_.size();
  size_t asking_ = 0;
  exchange::Vote vote_;
  Messages on_call_;
  delay::Ticks waited_ = 0;
  bool calls_srun_ = false;
  bool worse_on_bridge_ = false;
};

}  // namespace mpicheck::rules
