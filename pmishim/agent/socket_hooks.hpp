// The agent defines listen, accept and bind itself, to take charge of two libraries' ports. Both
// libpmix and Slurm's libpmi stall on a caller that says nothing, and libpmix trusts the user ID
// that a client states.
#pragma once

#include <functional>

#include "base/tcp.hpp"

namespace mpicheck::agent {

// Runs `start`, and closes the listener that it opens. Its owner is left with a stand-in, on which
// it accepts only what `hand_over` gives it.
void divert_listener(const std::function<void()>& start);
void hand_over(Fd connection);

// From now on every listener of this process drops the host's other users, and takes its port from
// the range, if there is one.
void guard_listeners(PortRange range);

}  // namespace mpicheck::agent
