// A thread for what may block: a slow file system, or a name server.
#pragma once

#include <condition_variable>
#include <deque>

#include "pmishim/io/loop.hpp"

namespace mpicheck::io {

// Its thread is never joined, since it may be stuck. It must live until the process exits.
class Worker {
 public:
  explicit Worker(Loop& loop) : loop_(loop) {}

  // Jobs run one after another. What a job returns or throws then runs or is thrown on the loop.
  using Job = std::function<Callback()>;
  void run(Job job);

 private:
  [[noreturn]] void work();

  Loop& loop_;
  std::mutex lock_;
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  bool started_ = false;
};

}  // namespace mpicheck::io
