#include "pmishim/agent/io/socket_guard.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "pmishim/agent/io/tcp.hpp"

namespace mpicheck::agent {
namespace {

int first_port = 0;
int port_count = 0;

// v4.sin_port serves both families: the port has the same offset in each.
union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
  sockaddr_storage storage;

  bool is_ip() const { return any.sa_family == AF_INET || any.sa_family == AF_INET6; }

  std::array<uint32_t, 4> host() const {
    std::array<uint32_t, 4> words{v4.sin_addr.s_addr};
    if (any.sa_family == AF_INET6) std::memcpy(words.data(), &v6.sin6_addr, sizeof words);
    return words;
  }
  bool is_loopback() const {
    return any.sa_family == AF_INET && ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
};

Address local_address(int socket) {
  Address address{};
  socklen_t size = sizeof address;
  getsockname(socket, &address.any, &size);
  return address;
}

// The socket of this network namespace that goes from one address to the other.
std::optional<inet_diag_msg> find_socket(const Address& from, const Address& to) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
            {static_cast<uint8_t>(from.any.sa_family), IPPROTO_TCP, 0, 0, ~0U, {}}};
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = from.v4.sin_port;
  id.idiag_dport = to.v4.sin_port;
  std::memcpy(id.idiag_src, from.host().data(), sizeof id.idiag_src);
  std::memcpy(id.idiag_dst, to.host().data(), sizeof id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  if (send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, 0) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return reply.body;
}

bool is_stranger(int connection, const Address& peer) {
  const Address own = local_address(connection);
  const auto other_end = find_socket(peer, own);
  // With no such socket the peer is another host, which must prove itself in other ways, or it
  // has already hung up.
  if (!other_end || other_end->idiag_state == TCP_LISTEN) return own.is_loopback();
  // A closed socket has no inode, and reports root as its owner.
  return other_end->idiag_inode == 0 ||
         (other_end->idiag_uid != geteuid() && other_end->idiag_uid != 0);
}

int guarded_accept(int listener, sockaddr* address, socklen_t* size, int flags) {
  for (;;) {
    Address peer{};
    socklen_t peer_size = sizeof peer;
    Fd connection(static_cast<int>(syscall(SYS_accept4, listener, &peer, &peer_size, flags)));
    if (!connection) return -1;
    if (peer.is_ip() && is_stranger(connection.get(), peer)) continue;
    if (address && size) {
      std::memcpy(address, &peer, std::min(*size, peer_size));
      *size = peer_size;
    }
    return connection.release();
  }
}

int ranged_bind(int socket, const sockaddr* wanted, socklen_t size) {
  Address address{};
  std::memcpy(&address, wanted, std::min<size_t>(size, sizeof address));
  if (port_count == 0 || !address.is_ip() || address.v4.sin_port != 0 || address.is_loopback()) {
    return static_cast<int>(syscall(SYS_bind, socket, wanted, size));
  }
  // Or closed connections would use up a small range.
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  for (int tried = 0; tried < port_count; ++tried) {
    address.v4.sin_port = htons(first_port + (getpid() + tried) % port_count);
    if (syscall(SYS_bind, socket, &address, size) == 0) return 0;
    if (errno != EADDRINUSE) break;
  }
  return -1;
}

}  // namespace

void limit_ports(std::string_view range) {
  const Words ends = split(range, "-");
  first_port = ends.size() == 2 ? to_number<uint16_t>(ends[0]).value_or(0) : 0;
  port_count =
      first_port > 0 ? std::max(to_number<uint16_t>(ends[1]).value_or(0) - first_port + 1, 0) : 0;
}

void require_socket_owners() {
  const Fd listener = listen_on_loopback();
  Address anywhere{};
  anywhere.any.sa_family = AF_INET;
  if (!find_socket(local_address(listener.get()), anywhere)) {
    throw std::runtime_error("the kernel lacks tcp_diag, which keeps other users out of the step");
  }
}

}  // namespace mpicheck::agent

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int accept4(int listener, sockaddr* address, socklen_t* size, int flags) {
  return mpicheck::agent::guarded_accept(listener, address, size, flags);
}

int accept(int listener, sockaddr* address, socklen_t* size) {
  return accept4(listener, address, size, 0);
}

int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  return mpicheck::agent::ranged_bind(socket, address, size);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
