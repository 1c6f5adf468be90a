#include "pmishim/agent/socket_hooks.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <mutex>
#include <stdexcept>

#include "base/socket_address.hpp"
#include "base/socket_owner.hpp"

namespace mpicheck::agent {
namespace {

struct Diversion {
  std::mutex lock;  // libpmix accepts on a thread of its own
  bool wanted = false;
  int stand_in = -1;  // the library's descriptor
  Fd bell;            // ours for the same counter
  std::deque<Fd> connections;
};

Diversion& diversion() {
  static auto* const only = new Diversion;
  return *only;
}

std::optional<PortRange> guarded_range;

int divertible_listen(int socket, int backlog) {
  if (syscall(SYS_listen, socket, backlog) != 0) return -1;
  Diversion& the = diversion();
  const std::lock_guard<std::mutex> hold(the.lock);
  if (!the.wanted || !SocketAddress::of(socket).is_ip()) return 0;
  the.wanted = false;
  the.bell = Fd(eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC));
  the.stand_in = dup3(the.bell.get(), socket, O_CLOEXEC);
  return the.stand_in >= 0 ? 0 : -1;
}

int next_connection(int listener) {
  Diversion& the = diversion();
  {
    const std::lock_guard<std::mutex> hold(the.lock);
    if (listener == the.stand_in) {
      eventfd_t one = 0;
      if (eventfd_read(listener, &one) != 0) return -1;
      const int connection = the.connections.front().release();
      the.connections.pop_front();
      return connection;
    }
  }
  for (;;) {
    Fd connection(static_cast<int>(syscall(SYS_accept4, listener, nullptr, nullptr, 0)));
    if (!connection || !guarded_range || !is_stranger(connection.get())) {
      return connection.release();
    }
  }
}

int ranged_bind(int socket, const sockaddr* wanted, socklen_t size) {
  SocketAddress address{};
  std::memcpy(&address, wanted, std::min<size_t>(size, sizeof address));
  const PortRange range = guarded_range.value_or(PortRange{});
  if (range.count() == 0 || !address.is_ip() || address.port() != 0) {
    return static_cast<int>(syscall(SYS_bind, socket, wanted, size));
  }
  for (int tried = 0; tried < range.count(); ++tried) {
    address.v4.sin_port = htons(range.first + (getpid() + tried) % range.count());
    if (syscall(SYS_bind, socket, &address, size) == 0) return 0;
    if (errno != EADDRINUSE) break;
  }
  return static_cast<int>(syscall(SYS_bind, socket, wanted, size));
}

}  // namespace

void divert_listener(const std::function<void()>& start) {
  Diversion& the = diversion();
  std::unique_lock<std::mutex> hold(the.lock);
  the.wanted = true;
  hold.unlock();
  start();
  hold.lock();
  if (std::exchange(the.wanted, false)) throw std::runtime_error("libpmix opened no port");
}

void hand_over(Fd connection) {
  Diversion& the = diversion();
  const std::lock_guard<std::mutex> hold(the.lock);
  the.connections.push_back(std::move(connection));
  eventfd_write(the.bell.get(), 1);
}

void guard_listeners(PortRange range) {
  guarded_range = range;
}

}  // namespace mpicheck::agent

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int listen(int socket, int backlog) noexcept {
  return mpicheck::agent::divertible_listen(socket, backlog);
}

int accept(int listener, sockaddr* address, socklen_t* size) {
  const int connection = mpicheck::agent::next_connection(listener);
  if (connection >= 0 && address && size) getpeername(connection, address, size);
  return connection;
}

int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  return mpicheck::agent::ranged_bind(socket, address, size);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
