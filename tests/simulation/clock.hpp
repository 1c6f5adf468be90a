// The simulation's time: a queue of what is to happen, and the job's suspension.
#pragma once

#include "tests/simulation/scenario.hpp"

namespace mpicheck::simulation {

// What is meant for someone who is suspended happens when they resume.
enum class Actor { Nature, Task, Agent, Hub };

class Clock {
 public:
  using Event = std::function<void()>;

  explicit Clock(const Suspension& suspension) : suspension_(suspension) {}

  Time now() const { return now_; }
  bool is_suspended() const { return covers(now_); }
  // The unsuspended time that has passed since then.
  Time awake_since(Time then) const { return awake(now_) - awake(then); }

  void at(Time time, Actor actor, Event event) {
    if (time >= never) return;
    const bool stops = actor == Actor::Task ||
                       (actor == Actor::Agent && suspension_.stops_agents) ||
                       (actor == Actor::Hub && suspension_.stops_hub);
    queue_.emplace_back(stops && covers(time) ? suspension_.until : time, events_.size());
    events_.push_back(std::move(event));
    std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
  }
  void after(Time pause, Actor actor, Event event) { at(now_ + pause, actor, std::move(event)); }

  // False if nothing is left to happen.
  bool step() {
    if (queue_.empty()) return false;
    std::pop_heap(queue_.begin(), queue_.end(), std::greater<>());
    const auto [time, index] = queue_.back();
    queue_.pop_back();
    now_ = time;
    std::exchange(events_[index], nullptr)();
    return true;
  }

 private:
  bool covers(Time time) const { return time >= suspension_.from && time < suspension_.until; }
  Time awake(Time time) const {
    return time - (std::clamp(time, suspension_.from, suspension_.until) - suspension_.from);
  }

  Suspension suspension_;
  Time now_ = 0;
  std::vector<std::pair<Time, size_t>> queue_;  // of equal times, the first to be queued is first
  std::vector<Event> events_;
};

}  // namespace mpicheck::simulation
