// Ports that one node opens for others, and the addresses at which they call it.
#pragma once

#include "base/environment.hpp"
#include "base/tcp.hpp"

namespace mpicheck::agent {

// In SrunPortRange if that leaves enough for the sruns on this node, and else anywhere.
Fd listen_for_nodes(const Environment& env);

// The numeric address, or an empty one. It may wait for a name server.
std::string resolve_host(const std::string& name);

}  // namespace mpicheck::agent
