// A blocking connection to a PMI-1 or PMI-2 wire server.
#pragma once

#include "pmishim/wire/message.hpp"

namespace mpicheck::shim {

class Connection {
 public:
  // From PMI_FD or PMI_PORT. False if neither is set or usable.
  bool open();
  void close();
  bool is_open() const { return is_open_; }
  bool by_port() const { return by_port_; }

  // Queues a request that has no reply; it leaves with the next one.
  bool post(wire::Writer& request) { return queue(request.finish()); }
  bool flush();

  // The reply stays valid until the next call. Null if the server is gone or answered rc != 0.
  const wire::Message* call(wire::Writer& request) { return call(request.finish()); }
  const wire::Message* call(std::string_view request);
  const wire::Message* receive();

 private:
  bool queue(std::string_view bytes);

  // All zero at first, so that loading the library runs no code and touches no page.
  bool is_open_{};
  bool by_port_{};
  int fd_{};
  size_t queued_{}, received_{}, consumed_{};
  wire::Message reply_{};
  std::array<char, 16 << 10> output_{};
  std::array<char, wire::longest_message + 8> input_{};
};

}  // namespace mpicheck::shim
