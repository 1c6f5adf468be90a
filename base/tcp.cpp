#include "base/tcp.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/socket_address.hpp"

namespace mpicheck {
namespace {

void set_option(int socket, int level, int name, int64_t value) {
  const auto number = static_cast<int>(value);
  setsockopt(socket, level, name, &number, sizeof number);
}

Fd open_socket(int family, int type = SOCK_STREAM) {
  return Fd(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// For both IP versions where the kernel has them. Until it listens, it keeps nobody off the port.
Fd bind_everywhere(int port) {
  Fd fd = open_socket(AF_INET6);
  const auto address = SocketAddress::of(fd ? "::" : "0.0.0.0", port);
  if (!fd) fd = open_socket(AF_INET);
  set_option(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_option(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  return bind(fd.get(), &address.any, address.size()) == 0 ? std::move(fd) : Fd();
}

Fd listening(Fd fd) {
  checked(fd ? listen(fd.get(), INT16_MAX) : -1, "opening a port");
  return fd;
}

}  // namespace

PortRange PortRange::parse(std::string_view text) {
  const Words ends = split(text, "-");
  if (ends.size() != 2) return {};
  return {to_number<uint16_t>(ends[0]).value_or(0), to_number<uint16_t>(ends[1]).value_or(0)};
}

Fd listen_on_loopback() {
  Fd fd = open_socket(AF_INET);
  const auto address = SocketAddress::of("127.0.0.1", 0);
  checked(bind(fd.get(), &address.any, address.size()), "opening a port");
  return listening(std::move(fd));
}

Fd listen_anywhere() {
  return listening(bind_everywhere(0));
}

Fd listen_in_range(PortRange range, int spare) {
  int free = 0;
  for (int tried = 0; tried < range.count(); ++tried) {
    Fd fd = bind_everywhere(range.first + (getpid() % 65536 * 31 + tried) % range.count());
    if (fd && ++free > spare && listen(fd.get(), INT16_MAX) == 0) return fd;
  }
  return {};
}

int port_of(int socket) {
  return SocketAddress::of(socket).port();
}

std::string address_towards(const std::string& host) {
  // Connecting a datagram socket picks a route and sends nothing.
  const auto target = SocketAddress::of(host, 9);
  const Fd fd = open_socket(target.any.sa_family, SOCK_DGRAM);
  checked(connect(fd.get(), &target.any, target.size()), "finding a route to srun");
  return SocketAddress::of(fd.get()).host();
}

Fd start_connecting(const std::string& host, int port) {
  const auto target = SocketAddress::of(host, port);
  Fd fd = open_socket(target.any.sa_family);
  if (!fd || (connect(fd.get(), &target.any, target.size()) != 0 && errno != EINPROGRESS)) {
    return {};
  }
  send_without_delay(fd.get());
  return fd;
}

int connection_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

Fd connect_within(const std::string& host, int port, std::chrono::milliseconds patience) {
  Fd fd = start_connecting(host, port);
  pollfd ready{fd.get(), POLLOUT, 0};
  const bool over = fd && poll(&ready, 1, static_cast<int>(patience.count())) == 1;
  return over && connection_error(fd.get()) == 0 ? std::move(fd) : Fd();
}

void send_without_delay(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

void keep_alive(int socket, std::chrono::seconds idle, std::chrono::milliseconds patience) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle.count());
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, patience.count());
}

}  // namespace mpicheck
