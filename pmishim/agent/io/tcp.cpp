#include "pmishim/agent/io/tcp.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <stdexcept>

namespace mpicheck::agent {
namespace {

using Resolved = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Resolved resolve(const std::string& host, const std::string& port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    throw std::runtime_error("cannot resolve \"" + printable(host) + "\": " + gai_strerror(error));
  }
  return {found, freeaddrinfo};
}

Fd open_socket(const addrinfo& address, int type) {
  return Fd(checked(socket(address.ai_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
}

Fd listen_on(const std::string& host) {
  const Resolved address = resolve(host, "0");
  Fd fd = open_socket(*address, SOCK_STREAM);
  checked(bind(fd.get(), address->ai_addr, address->ai_addrlen), "finding a free port");
  checked(listen(fd.get(), SOMAXCONN), "listen");
  return fd;
}

std::pair<std::string, std::string> own_name(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

}  // namespace

Fd listen_on_loopback() {
  return listen_on("127.0.0.1");
}

Fd listen_for_nodes(const std::string& peer_host) {
  return listen_on(contains(peer_host, ":") ? "::" : "0.0.0.0");
}

int port_of(int socket) {
  return to_number(own_name(socket).second).value_or(0);
}

std::string address_towards(const std::string& host) {
  // Connecting a datagram socket picks a route and sends nothing.
  const Resolved address = resolve(host, "9");
  const Fd fd = open_socket(*address, SOCK_DGRAM);
  checked(connect(fd.get(), address->ai_addr, address->ai_addrlen), "finding a route to srun");
  return own_name(fd.get()).first;
}

Fd start_connecting(const std::string& address) {
  const Words parts = split(address, " ");
  if (parts.size() != 2) throw std::runtime_error("a node published no address");
  const Resolved target = resolve(parts[0], parts[1]);
  Fd fd = open_socket(*target, SOCK_STREAM);
  if (connect(fd.get(), target->ai_addr, target->ai_addrlen) != 0 && errno != EINPROGRESS) {
    checked(-1, ("connecting to " + parts[0]).c_str());
  }
  return fd;
}

void tune(int socket, int patience_ms) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms);
}

}  // namespace mpicheck::agent
