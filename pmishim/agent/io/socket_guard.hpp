// The agent defines accept and bind itself, so that two rules hold for every TCP listener in the
// process, those of libpmix and of Slurm's libpmi too:
//  - A connection from another user of this node is dropped. libpmix would trust the user ID that
//    a client states, and both libraries stall on a client that says nothing.
//  - A listener that other nodes call takes its port from the site's range.
#pragma once

#include <string_view>

namespace mpicheck::agent {

// From SrunPortRange, as in "60001-63000". Anything else lifts the limit.
void limit_ports(std::string_view range);

// Throws if this kernel cannot tell who owns a socket.
void require_socket_owners();

}  // namespace mpicheck::agent
