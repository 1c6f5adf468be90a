#include "pmishim/io/worker.hpp"

#include <stdexcept>
#include <thread>

namespace mpicheck::io {

void Worker::run(Job job) {
  const std::lock_guard<std::mutex> hold(lock_);
  jobs_.push_back(std::move(job));
  if (!std::exchange(started_, true)) std::thread([this] { work(); }).detach();
  wake_.notify_one();
}

void Worker::work() {
  for (;;) {
    std::unique_lock<std::mutex> hold(lock_);
    wake_.wait(hold, [this] { return !jobs_.empty(); });
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    hold.unlock();
    try {
      loop_.post(job());
    } catch (const std::exception& error) {
      loop_.post([what = std::string(error.what())] { throw std::runtime_error(what); });
    }
  }
}

}  // namespace mpicheck::io
