// The design's promises, judged from the truth alone. A broken one throws a Violation.
#pragma once

#include "tests/simulation/truth.hpp"

namespace mpicheck::simulation {

class Oracle {
 public:
  explicit Oracle(Truth& truth);

  void task_starts(int rank) const;
  void task_is_refused() const;
  void fence_ends(size_t move, const std::string& data) const;
  void waiter_goes();
  void hear(const Message& message);
  void step_is_killed(Reason reason);
  void after_event();
  void step_is_over() const;
  void step_hangs() const;

  // Nothing goes wrong that the step should not outlive.
  bool is_healthy() const { return healthy_; }

 private:
  enum class Doom { Real, Evident };

  bool has_fenced(int rank) const;
  bool is_gone(int rank, Doom doom) const;
  bool node_withholds(int node, size_t move, Doom doom) const;
  bool waits(int rank) const;
  bool is_doomed(int rank, Doom doom) const;
  bool was_cut_off(int node) const;
  bool times_out(int rank) const;
  bool has_two_flavors() const;
  bool some_wait_is_hopeless() const;
  bool refusal_was_asked() const;
  bool a_cut_off_node_may_refuse() const;
  bool waits_inside_libpmix(int rank) const;
  bool can_tell_hub(int rank) const;
  void look_for_doom();

  Truth& truth_;
  const Scenario& plan_;
  bool healthy_;
  bool network_is_sound_;
  bool will_look_ = false;
  std::optional<Time> last_hopeless_;
  Time doomed_since_ = never;
};

}  // namespace mpicheck::simulation
