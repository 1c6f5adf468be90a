// Who is at the other end of a connection, by the kernel's own record.
#pragma once

#include <sys/types.h>

#include <vector>

namespace mpicheck {

// Whether the peer is another user of this host. A TCP peer on another host is not; it must prove
// itself in other ways.
bool is_stranger(int connection);

// The first process that holds the other ends of all these TCP connections, or 0. It searches all
// of /proc.
pid_t holder_of_peers(const std::vector<int>& connections);

// The same for one connection, among a process and its descendants.
pid_t holder_of_peer_below(int connection, pid_t ancestor);

// Throws if this kernel cannot tell who owns a TCP socket.
void require_socket_owners();

}  // namespace mpicheck
