#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>

namespace mpicheck {

// An address of either IP version. v4.sin_port serves both: the port has the same offset in each.
union SocketAddress {
  sockaddr_storage storage;
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;

  // Of no family unless the host is numeric.
  static SocketAddress of(const std::string& host, int port) {
    SocketAddress address{};
    if (inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) {
      address.any.sa_family = AF_INET;
    } else if (inet_pton(AF_INET6, host.c_str(), &address.v6.sin6_addr) == 1) {
      address.any.sa_family = AF_INET6;
    }
    address.v4.sin_port = htons(port);
    return address;
  }

  // A socket's own, or with getpeername its peer's.
  static SocketAddress of(int socket, decltype(getsockname)* ask = getsockname) {
    SocketAddress address{};
    socklen_t size = sizeof address;
    ask(socket, &address.any, &size);
    return address;
  }

  bool is_v6() const { return any.sa_family == AF_INET6; }
  bool is_ip() const { return any.sa_family == AF_INET || is_v6(); }
  bool is_loopback() const {
    return any.sa_family == AF_INET && ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  socklen_t size() const { return is_v6() ? sizeof v6 : sizeof v4; }
  int port() const { return ntohs(v4.sin_port); }
  const void* host_bytes() const {
    return is_v6() ? static_cast<const void*>(&v6.sin6_addr) : &v4.sin_addr;
  }
  std::string host() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(any.sa_family, host_bytes(), text.data(), text.size());
    return text.data();
  }
};

}  // namespace mpicheck
