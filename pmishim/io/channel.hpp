// A buffered, non-blocking stream socket. Unlike libevent's bufferevent it writes at once and
// reads in large blocks, which is most of a wire client's round trip.
#pragma once

#include <deque>

#include "pmishim/io/loop.hpp"

namespace mpicheck::io {

// One buffer can wait in many channels.
using SharedBytes = std::shared_ptr<const std::string>;

class Channel {
 public:
  Channel(Loop& loop, Fd socket);

  // The handler returns how much it consumed, and is called until that is 0. It may be replaced
  // from inside itself.
  using InputHandler = std::function<size_t(char* bytes, size_t size)>;
  void read_with(InputHandler handler) { next_input_ = std::move(handler); }
  // For a stream of record.hpp's frames. Throws from the loop if one is over the limit.
  void read_frames(size_t limit, std::function<void(std::string_view)> on_frame);
  // End of input (0) or an errno. After end of input the channel still sends until it is closed.
  std::function<void(int error)> on_end;
  Callback on_drained;

  void send(std::string_view bytes);
  // Leaves after the present callback, in one system call with whatever else that queues.
  void queue(SharedBytes bytes);
  size_t queued() const { return queued_; }

  void set_reading(bool reading);
  bool is_reading_input() const { return offering_; }
  void read_now();
  void offer_input();  // again, after on_input has left some

  void close();
  bool is_open() const { return static_cast<bool>(socket_); }
  int socket() const { return socket_.get(); }
  Fd take_passed() { return std::move(passed_); }

 private:
  size_t write_some(std::string_view bytes);
  void note_error();
  void flush();

  Fd socket_;
  Fd passed_;
  Event readable_;
  Event writable_;
  InputHandler on_input_, next_input_;
  std::string input_;
  std::deque<SharedBytes> output_;
  size_t sent_of_first_ = 0;
  size_t queued_ = 0;
  int write_error_ = 0;
  bool reading_ = true;
  bool ended_ = false;
  bool offering_ = false;
};

// Closes a channel, and frees it once it is safe to.
inline void retire(Loop& loop, std::shared_ptr<Channel>& channel) {
  if (!channel) return;
  channel->close();
  loop.bury(std::exchange(channel, nullptr));
}

class Listener {
 public:
  enum class Callers { ThisUser, Anyone };
  Listener(Loop& loop, Fd socket, Callers callers, std::function<void(Fd)> on_connection);
  void close();

 private:
  void accept_waiting();

  Fd socket_;
  Callers callers_;
  std::function<void(Fd)> on_connection_;
  Event readable_;
};

}  // namespace mpicheck::io
