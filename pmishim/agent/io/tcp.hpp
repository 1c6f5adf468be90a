// TCP sockets. Addresses are text: "HOST PORT".
#pragma once

#include "base/system.hpp"

namespace mpicheck::agent {

Fd listen_on_loopback();

// On every interface, in the address family of `peer_host`.
Fd listen_for_nodes(const std::string& peer_host);

int port_of(int socket);

// This node's numeric address on the way to a host.
std::string address_towards(const std::string& host);

// The connection completes in the background.
Fd start_connecting(const std::string& address);

// No delay for small writes; and, unless it is 0, how long sent bytes may go unacknowledged.
void tune(int socket, int patience_ms);

}  // namespace mpicheck::agent
