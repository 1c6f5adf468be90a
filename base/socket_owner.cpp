#include "base/socket_owner.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "base/local_socket.hpp"
#include "base/socket_address.hpp"
#include "base/tcp.hpp"

namespace mpicheck {
namespace {

// The socket of this network namespace that goes from one address to the other.
std::optional<inet_diag_msg> find_socket(const SocketAddress& from, const SocketAddress& to) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
            {static_cast<uint8_t>(from.any.sa_family), IPPROTO_TCP, 0, 0, ~0U, {}}};
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = from.v4.sin_port;
  id.idiag_dport = to.v4.sin_port;
  const size_t host_size = from.is_v6() ? sizeof(in6_addr) : sizeof(in_addr);
  std::memcpy(id.idiag_src, from.host_bytes(), host_size);
  std::memcpy(id.idiag_dst, to.host_bytes(), host_size);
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

// As /proc shows the other ends of TCP connections. Empty unless all are found.
Words links_to_peers(const std::vector<int>& connections) {
  Words links;
  for (const int socket : connections) {
    const auto own = SocketAddress::of(socket);
    const auto peer =
        own.is_ip() ? find_socket(SocketAddress::of(socket, getpeername), own) : std::nullopt;
    if (!peer) return {};
    links.push_back("socket:[" + std::to_string(peer->idiag_inode) + "]");
  }
  return links;
}

bool holds(pid_t process, const Words& wanted) {
  Words links;
  for (const std::string& fd : matching_files("/proc/" + std::to_string(process) + "/fd/*")) {
    std::array<char, 64> target{};
    if (readlink(fd.c_str(), target.data(), target.size() - 1) > 0) {
      links.emplace_back(target.data());
    }
  }
  return !any(wanted, [&](const std::string& link) { return !has(links, link); });
}

}  // namespace

bool is_stranger(int connection) {
  const auto own = SocketAddress::of(connection);
  if (!own.is_ip()) return !peer_is_me(connection);
  const auto other_end = find_socket(SocketAddress::of(connection, getpeername), own);
  // With no such socket the peer is another host, or it has already hung up.
  if (!other_end || other_end->idiag_state == TCP_LISTEN) return own.is_loopback();
  // A closed socket has no inode, and reports root as its owner.
  return other_end->idiag_inode == 0 ||
         (other_end->idiag_uid != geteuid() && other_end->idiag_uid != 0);
}

pid_t holder_of_peers(const std::vector<int>& connections) {
  const Words wanted = links_to_peers(connections);
  if (wanted.empty()) return 0;
  std::vector<pid_t> processes;
  for (const std::string& name : list_folder("/proc")) {
    if (const auto process = to_number<pid_t>(name)) processes.push_back(*process);
  }
  std::sort(processes.begin(), processes.end());
  const auto holder = std::find_if(processes.begin(), processes.end(),
                                   [&](pid_t process) { return holds(process, wanted); });
  return holder == processes.end() ? 0 : *holder;
}

pid_t holder_of_peer_below(int connection, pid_t ancestor) {
  const Words wanted = links_to_peers({connection});
  for (std::vector<pid_t> left = {ancestor}; !wanted.empty() && !left.empty();) {
    const pid_t process = left.back();
    left.pop_back();
    if (holds(process, wanted)) return process;
    for (const std::string& thread :
         matching_files("/proc/" + std::to_string(process) + "/task/*")) {
      for (const std::string& child : split(read_file(thread + "/children").value_or(""), " ")) {
        left.push_back(to_number<pid_t>(child).value_or(0));
      }
    }
  }
  return 0;
}

void require_socket_owners() {
  const Fd listener = listen_on_loopback();
  if (!find_socket(SocketAddress::of(listener.get()), SocketAddress::of("0.0.0.0", 0))) {
    throw std::runtime_error("the kernel lacks tcp_diag, which keeps other users out of the step");
  }
}

}  // namespace mpicheck
