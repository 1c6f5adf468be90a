// A buffered, non-blocking stream socket. Unlike libevent's bufferevent it writes at once and
// reads in large blocks, which is most of a wire client's round trip.
#pragma once

#include <deque>
#include <list>

#include "pmishim/agent/io/loop.hpp"

namespace mpicheck::agent {

// One buffer can wait in many channels.
using SharedBytes = std::shared_ptr<const std::string>;

class Channel {
 public:
  Channel(Loop& loop, Fd socket);

  // Returns how much it consumed; it is called until that is 0.
  using InputHandler = std::function<size_t(char* bytes, size_t size)>;
  InputHandler on_input;
  // The safe way to change on_input from inside it.
  void replace_input(InputHandler handler) { next_input_ = std::move(handler); }
  // End of input (0) or an errno. After end of input the channel still sends until it is closed.
  std::function<void(int error)> on_end;
  Callback on_drained;

  void send(std::string_view bytes);
  void send(const SharedBytes& bytes);
  size_t queued() const { return queued_; }

  void set_reading(bool reading);
  void read_now();
  void offer_input();  // again, after on_input has left some

  void close();
  bool is_open() const { return static_cast<bool>(socket_); }
  int socket() const { return socket_.get(); }
  Fd take_passed() { return std::move(passed_); }

 private:
  size_t write_some(std::string_view bytes);
  void flush();

  Fd socket_;
  Fd passed_;
  Event readable_;
  Event writable_;
  InputHandler next_input_;
  std::string input_;
  std::deque<SharedBytes> output_;
  size_t sent_of_first_ = 0;
  size_t queued_ = 0;
  bool reading_ = true;
  bool ended_ = false;
  bool offering_ = false;
};

// Accepts connections from this user alone; see socket_guard.cpp for TCP.
class Listener {
 public:
  Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_connection);
  void close();

 private:
  Fd socket_;
  Event readable_;
};

}  // namespace mpicheck::agent
