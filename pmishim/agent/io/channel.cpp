#include "pmishim/agent/io/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/local_socket.hpp"

namespace mpicheck::agent {

Channel::Channel(Loop& loop, Fd socket)
    : socket_(std::move(socket)),
      readable_(loop, socket_.get(), EV_READ, [this] { read_now(); }),
      writable_(loop, socket_.get(), EV_WRITE, [this] { flush(); }) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  readable_.start();
}

// Output to a broken socket is dropped; reading reports the break.
size_t Channel::write_some(std::string_view bytes) {
  const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count >= 0) return count;
  return errno == EAGAIN ? 0 : bytes.size();
}

void Channel::send(std::string_view bytes) {
  if (!is_open()) return;
  if (output_.empty()) bytes.remove_prefix(write_some(bytes));
  if (bytes.empty()) return;
  output_.push_back(std::make_shared<const std::string>(bytes));
  queued_ += bytes.size();
  writable_.start();
}

void Channel::send(const SharedBytes& bytes) {
  if (!is_open()) return;
  if (output_.empty()) {
    sent_of_first_ = write_some(*bytes);
    if (sent_of_first_ == bytes->size()) {
      sent_of_first_ = 0;
      return;
    }
  }
  queued_ += bytes->size() - (output_.empty() ? sent_of_first_ : 0);
  output_.push_back(bytes);
  writable_.start();
}

void Channel::flush() {
  while (!output_.empty()) {
    const size_t count = write_some(std::string_view(*output_.front()).substr(sent_of_first_));
    sent_of_first_ += count;
    queued_ -= count;
    if (sent_of_first_ < output_.front()->size()) return;
    output_.pop_front();
    sent_of_first_ = 0;
  }
  writable_.stop();
  if (on_drained) on_drained();
}

void Channel::set_reading(bool reading) {
  if (reading == reading_ || !is_open() || ended_) return;
  reading_ = reading;
  reading ? readable_.start() : readable_.stop();
}

void Channel::read_now() {
  static std::array<char, 256 << 10> block;
  if (!is_open() || ended_ || !reading_ || offering_) return;
  const ssize_t count = receive(socket_.get(), block.data(), block.size(), passed_);
  if (count > 0) {
    input_.append(block.data(), count);
    offer_input();
  } else if (count == 0 || errno != EAGAIN) {
    const int error = count == 0 ? 0 : errno;
    ended_ = true;
    readable_.stop();
    on_end(error);
  }
}

void Channel::offer_input() {
  if (offering_) return;  // The loop below goes on by itself.
  offering_ = true;
  size_t used = 0;
  try {
    while (used < input_.size() && is_open()) {
      if (next_input_) on_input = std::exchange(next_input_, nullptr);
      const size_t count = on_input(&input_[used], input_.size() - used);
      if (count == 0) break;
      used += count;
    }
  } catch (...) {
    offering_ = false;
    input_.clear();
    throw;
  }
  input_.erase(0, used);
  offering_ = false;
}

void Channel::close() {
  readable_.stop();
  writable_.stop();
  socket_ = Fd();
  output_.clear();
  queued_ = 0;
}

Listener::Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_connection)
    : socket_(std::move(socket)),
      readable_(loop, socket_.get(), EV_READ, [this, on_connection = std::move(on_connection)] {
        sockaddr_storage peer{};
        socklen_t size = sizeof peer;
        Fd fd(accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC));
        if (!fd && (errno == EMFILE || errno == ENFILE)) {
          readable_.stop();
          checked(-1, "accept");
        }
        if (fd && (peer.ss_family != AF_UNIX || peer_is_me(fd.get()))) on_connection(std::move(fd));
      }) {
  readable_.start();
}

void Listener::close() {
  readable_.stop();
  socket_ = Fd();
}

}  // namespace mpicheck::agent
