// Unix sockets in the abstract namespace: they leave no file, and binding one is an election.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "base/system.hpp"

namespace mpicheck {

// Empty if the name is taken.
Fd listen_local(const std::string& name);

// Empty if nobody listens, or if the listener's queue stays full for `patience`. With a patience of
// zero it waits without limit.
Fd connect_local(const std::string& name, std::chrono::seconds patience);

bool peer_is_me(int socket);
pid_t peer_process(int socket);

std::pair<Fd, Fd> socket_pair();

// Sends `bytes`, and with them `passed` unless it is negative.
bool send_all(int socket, std::string_view bytes, int passed = -1);

// Like recv; a descriptor that came with the bytes goes to `passed`.
ssize_t receive(int socket, char* buffer, size_t size, Fd& passed);

}  // namespace mpicheck
