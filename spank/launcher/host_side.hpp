// Another plugin, such as pyxis, may have moved the task into a container. The agent needs the
// host's files, and must stay in the task's cgroups. So the launcher starts it all the same, under
// the root that slurmstepd has held open. This takes no privilege.
#pragma once

#include <functional>

#include "launch/ticket.hpp"

namespace mpicheck::launcher {

// Whether the task has another root than slurmstepd, or mounts that hide the agent.
bool is_contained(const Ticket& ticket);

// Throws if an agent beside this task could not reach the hub.
void require_hosts_network(const Ticket& ticket);

// Calls `work` in a child that sees the host's files. Throws if there can be none.
void do_on_host(const Ticket& ticket, const std::function<void()>& work);

}  // namespace mpicheck::launcher
