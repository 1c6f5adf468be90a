#include "pmishim/io/loop.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <stdexcept>

namespace mpicheck::io {

Event::Event(Loop& loop, int fd, short what, Callback callback)
    : loop_(loop), callback_(std::move(callback)) {
  const auto fire = [](int /*fd*/, short /*what*/, void* self) noexcept {
    auto& event = *static_cast<Event*>(self);
    try {
      event.callback_();
      if (event.loop_.after_each) event.loop_.after_each();
    } catch (const std::exception& error) {
      event.loop_.on_error(error.what());
    }
  };
  const int flags = fd < 0 ? 0 : what | EV_PERSIST;
  event_ = event_new(loop.base_.get(), fd, static_cast<short>(flags), fire, this);
  if (!event_) throw std::runtime_error("cannot create an event");
}

void Event::start_in(Duration delay) {
  const timeval time{delay.count() / 1000, delay.count() % 1000 * 1000};
  if (!evtimer_pending(event_, nullptr)) event_add(event_, &time);
}

Loop::Loop()
    : base_(event_base_new(), event_base_free),
      wake_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      woken_(*this, wake_.get(), EV_READ, [this] {
        eventfd_t count = 0;
        eventfd_read(wake_.get(), &count);
        run_posted();
      }) {
  woken_.start();
}

void Loop::bury(std::shared_ptr<void> object) {
  buried_.push_back(std::move(object));
  sweep_.run_soon();
}

void Loop::post(Callback job) {
  const std::lock_guard<std::mutex> hold(lock_);
  posted_.push_back(std::move(job));
  if (posted_.size() == 1) eventfd_write(wake_.get(), 1);
}

void Loop::run_posted() {
  std::vector<Callback> jobs;
  {
    const std::lock_guard<std::mutex> hold(lock_);
    jobs.swap(posted_);
  }
  for (const Callback& job : jobs) job();
}

}  // namespace mpicheck::io
