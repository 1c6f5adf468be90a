// Who is at the other end of a connection, by the kernel's own record.
#pragma once

namespace mpicheck {

// Whether the peer is another user of this host. A TCP peer on another host is not; it must prove
// itself in other ways.
bool is_stranger(int connection);

// Whether one process holds the other ends of both TCP connections. It searches all of /proc.
bool have_one_peer(int connection, int other);

// Throws if this kernel cannot tell who owns a TCP socket.
void require_socket_owners();

}  // namespace mpicheck
