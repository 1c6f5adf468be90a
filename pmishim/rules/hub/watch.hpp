// Judges the waits of a running step: whether one can never end, and who is merely late.
#pragma once

#include "pmishim/rules/ending.hpp"
#include "pmishim/rules/hub/collectives.hpp"
#include "pmishim/rules/hub/departures.hpp"

namespace mpicheck::rules {

class Watch {
 public:
  Watch(const Census& census, const Collectives& collectives, const Departures& departures)
      : census_(census), collectives_(collectives), departures_(departures) {}

  struct Verdict {
    std::optional<Ending> ending;
    std::optional<Message> notice;
  };

  Verdict hear(int node, const exchange::Status& status);
  Verdict tick();

 private:
  struct Waiter {
    exchange::Wait wait;
    delay::Ticks waited = 0;
    delay::Ticks silent_for = 0;
  };

  // By both clocks, since the reports of two waiting nodes can cover the same time.
  struct Absence {
    delay::Ticks by_nodes = 0;
    delay::Ticks by_hub = 0;
  };

  bool is_current(int node, const Waiter& waiter) const;
  bool awaits(const exchange::Wait& wait, int node) const;
  bool others_run() const;
  std::optional<Ending> fault() const;
  const Departed* absent_member(const exchange::Wait& wait) const;
  std::optional<Ending> hopeless(const exchange::Wait& wait) const;
  std::optional<Ending> mixed_flavors() const;
  std::optional<Ending> cause_to_end() const;
  std::optional<Ending> count_absence(const exchange::Wait& wait, delay::Ticks passed);
  std::optional<Message> name_the_late(const exchange::Wait& wait) const;
  std::optional<Message> name_the_leaver();
  Words names_of(const std::vector<int>& nodes) const;

  const Census& census_;
  const Collectives& collectives_;
  const Departures& departures_;
  std::map<int, Waiter> waiters_;
  std::map<int, Absence> absent_for_;
  int keeper_ = -1;  // a new one's first report covers time that the last one has counted
  delay::Ticks doomed_for_ = 0;
  delay::Ticks left_for_ = 0;
  std::optional<exchange::Round> named_in_;
};

}  // namespace mpicheck::rules
