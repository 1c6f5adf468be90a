// libevent's loop, with C++ callbacks.
#pragma once

#include <event2/event.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/system.hpp"

namespace mpicheck::io {

using Callback = std::function<void()>;
using Duration = std::chrono::milliseconds;

class Loop;

// A timer, or a watch on a descriptor. It must not be destroyed from its own callback.
class Event {
 public:
  Event(Loop& loop, Callback callback) : Event(loop, -1, 0, std::move(callback)) {}
  Event(Loop& loop, int fd, short what, Callback callback);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { event_free(event_); }

  void start() { event_add(event_, nullptr); }
  void start_in(Duration delay);  // unless it is already due
  void run_soon() { event_active(event_, 0, 0); }
  void stop() { event_del(event_); }

 private:
  Loop& loop_;
  Callback callback_;
  event* event_;
};

class Loop {
 public:
  Loop();
  void run() { event_base_loop(base_.get(), 0); }
  void stop() { event_base_loopbreak(base_.get()); }

  // Gets the text of any exception that a callback throws.
  std::function<void(const char*)> on_error;

  // Runs after every callback.
  Callback after_each;

  // Keeps an object alive until the present callback, which may be its own, has returned.
  void bury(std::shared_ptr<void> object);

  // For other threads: runs the job on the loop's.
  void post(Callback job);
  void run_posted();

 private:
  friend class Event;
  std::unique_ptr<event_base, void (*)(event_base*)> base_;
  Fd wake_;
  Event woken_;
  std::vector<std::shared_ptr<void>> buried_;
  Event sweep_{*this, [this] { buried_.clear(); }};
  std::mutex lock_;
  std::vector<Callback> posted_;
};

}  // namespace mpicheck::io
