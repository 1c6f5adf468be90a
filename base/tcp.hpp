// TCP sockets. Hosts are numeric addresses, so nothing here waits for a name server.
#pragma once

#include <chrono>

#include "base/system.hpp"

namespace mpicheck {

struct PortRange {
  int first = 0;
  int last = 0;

  // From "60001-63000". Anything else is no range.
  static PortRange parse(std::string_view text);
  int count() const { return first > 0 && last >= first ? last - first + 1 : 0; }
};

// All listeners are non-blocking.
Fd listen_on_loopback();
Fd listen_anywhere();

// On every interface. Empty unless `spare` other ports of the range stay free.
Fd listen_in_range(PortRange range, int spare);

int port_of(int socket);

// This host's address on the way to another.
std::string address_towards(const std::string& host);

// The socket becomes writable when the attempt is over; `connection_error` then tells how it went.
// Empty, with errno set, if it failed at once.
Fd start_connecting(const std::string& host, int port);
int connection_error(int socket);

// Empty if there is no connection in time.
Fd connect_within(const std::string& host, int port, std::chrono::milliseconds patience);

void send_without_delay(int socket);

// Has the kernel probe the connection after `idle`, and break it when a probe or data has gone
// unanswered for `patience`.
void keep_alive(int socket, std::chrono::seconds idle, std::chrono::milliseconds patience);

}  // namespace mpicheck
