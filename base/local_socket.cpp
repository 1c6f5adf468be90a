#include "base/local_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

namespace mpicheck {
namespace {

// A socket on which bind or connect has succeeded.
template <typename Call>
Fd socket_at(const std::string& name, int flags, Call call) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Fd fd(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket"));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return call(fd.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 ? std::move(fd) : Fd();
}

ucred peer_of(int socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

struct Envelope {
  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};

  Envelope(const char* bytes, size_t size) : data{const_cast<char*>(bytes), size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
};

}  // namespace

Fd listen_local(const std::string& name) {
  Fd fd = socket_at(name, SOCK_NONBLOCK, bind);
  if (fd) checked(listen(fd.get(), SOMAXCONN), "listen");
  return fd;
}

Fd connect_local(const std::string& name, std::chrono::seconds patience) {
  return socket_at(name, 0, [&](int fd, const sockaddr* address, socklen_t size) {
    const timeval limit{patience.count(), 0};
    const timeval none{};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    const auto result = TEMP_FAILURE_RETRY(connect(fd, address, size));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &none, sizeof none);
    return result;
  });
}

bool peer_is_me(int socket) {
  return peer_of(socket).uid == geteuid();
}

pid_t peer_process(int socket) {
  return peer_of(socket).pid;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_all(int socket, std::string_view bytes, int passed) {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    if (passed >= 0) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      *rights = {CMSG_LEN(sizeof passed), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL));
    if (count < 0) return false;
    bytes.remove_prefix(count);
    passed = -1;
  }
  return true;
}

ssize_t receive(int socket, char* buffer, size_t size, Fd& passed) {
  Envelope envelope(buffer, size);
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC));
  const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
  if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    passed = Fd(fd);
  }
  return count;
}

}  // namespace mpicheck
