#include "pmishim/io/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/local_socket.hpp"
#include "base/record.hpp"
#include "base/socket_owner.hpp"

namespace mpicheck::io {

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
  if (errno == EAGAIN) return 0;
  note_error();
  return bytes.size();
}

// A write that takes the socket's error leaves the next read a plain end of file. EPIPE follows a
// real one.
void Channel::note_error() {
  if (errno != EPIPE) write_error_ = errno;
}

void Channel::send(std::string_view bytes) {
  if (!is_open()) return;
  if (output_.empty()) bytes.remove_prefix(write_some(bytes));
  if (bytes.empty()) return;
  output_.push_back(std::make_shared<const std::string>(bytes));
  queued_ += bytes.size();
  writable_.start();
}

void Channel::queue(SharedBytes bytes) {
  if (!is_open()) return;
  if (output_.empty()) writable_.run_soon();
  queued_ += bytes->size();
  output_.push_back(std::move(bytes));
}

void Channel::flush() {
  while (!output_.empty()) {
    std::array<iovec, 64> parts{};
    msghdr header{nullptr, 0, parts.data(), std::min(parts.size(), output_.size())};
    for (size_t index = 0; index < header.msg_iovlen; ++index) {
      const auto rest = std::string_view(*output_[index]).substr(index == 0 ? sent_of_first_ : 0);
      parts[index] = {const_cast<char*>(rest.data()), rest.size()};
    }
    const ssize_t result = sendmsg(socket_.get(), &header, MSG_NOSIGNAL);
    if (result < 0 && errno == EAGAIN) return writable_.start();
    if (result < 0) note_error();
    const size_t count = result < 0 ? queued_ : result;
    queued_ -= count;
    for (sent_of_first_ += count; !output_.empty() && sent_of_first_ >= output_.front()->size();) {
      sent_of_first_ -= output_.front()->size();
      output_.pop_front();
    }
  }
  writable_.stop();
  if (on_drained) on_drained();
}

void Channel::read_frames(size_t limit, std::function<void(std::string_view)> on_frame) {
  read_with([limit, on_frame = std::move(on_frame)](char* bytes, size_t size) {
    const size_t length = whole_frame({bytes, size}, limit);
    if (length > 0) on_frame({bytes, length});
    return length;
  });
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
    const int error = count == 0 ? write_error_ : errno;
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
      if (next_input_) on_input_ = std::exchange(next_input_, nullptr);
      const size_t count = on_input_(&input_[used], input_.size() - used);
      if (count == 0) break;
      used += count;
    }
  } catch (...) {
    offering_ = false;
    input_.clear();
    throw;
  }
  input_.erase(0, used);
  if (input_.empty() && input_.capacity() > (1 << 20)) input_.shrink_to_fit();
  offering_ = false;
}

void Channel::close() {
  readable_.stop();
  writable_.stop();
  socket_ = Fd();
  output_.clear();
  queued_ = 0;
}

Listener::Listener(Loop& loop, Fd socket, Callers callers, std::function<void(Fd)> on_connection)
    : socket_(std::move(socket)),
      callers_(callers),
      on_connection_(std::move(on_connection)),
      readable_(loop, socket_.get(), EV_READ, [this] { accept_waiting(); }) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  readable_.start();
}

// A bounded number, so that a flood cannot starve the rest of the loop.
void Listener::accept_waiting() {
  for (int count = 0; count < 64 && socket_; ++count) {
    Fd fd(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!fd && (errno == EMFILE || errno == ENFILE)) {
      readable_.stop();
      checked(-1, "accept");
    }
    if (!fd) return;
    if (callers_ == Callers::Anyone || !is_stranger(fd.get())) on_connection_(std::move(fd));
  }
}

void Listener::close() {
  readable_.stop();
  socket_ = Fd();
}

}  // namespace mpicheck::io
