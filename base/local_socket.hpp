// Unix sockets in the abstract namespace: they leave no file, and binding one is an election.
#pragma once

#include "base/system.hpp"

namespace mpicheck {

// Empty if the name is taken.
Fd listen_local(const std::string& name);

// Empty, with errno set, if nobody listens or the listener's queue is full.
Fd connect_local(const std::string& name);

bool peer_is_me(int socket);

// Sends `bytes`, and with them `passed` unless it is negative.
bool send_all(int socket, std::string_view bytes, int passed = -1);

// Like recv; a descriptor that came with the bytes goes to `passed`.
ssize_t receive(int socket, char* buffer, size_t size, Fd& passed);

}  // namespace mpicheck
