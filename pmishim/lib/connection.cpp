#include "pmishim/lib/connection.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace mpicheck::shim {
namespace {

int connect_to(const char* host_and_port) {
  const char* colon = strrchr(host_and_port, ':');
  std::array<char, 256> host{};
  if (!colon || static_cast<size_t>(colon - host_and_port) >= host.size()) return -1;
  std::memcpy(host.data(), host_and_port, colon - host_and_port);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.data(), colon + 1, &hints, &found) != 0) return -1;
  int fd = -1;
  for (const addrinfo* one = found; one && fd < 0; one = one->ai_next) {
    fd = socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && TEMP_FAILURE_RETRY(connect(fd, one->ai_addr, one->ai_addrlen)) != 0) {
      ::close(fd);
      fd = -1;
    }
  }
  freeaddrinfo(found);
  const int on = 1;
  if (fd >= 0) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

// Some servers hand out a non-blocking descriptor.
bool should_retry(int fd, short events) {
  pollfd ready{fd, events, 0};
  return errno == EINTR || (errno == EAGAIN && (poll(&ready, 1, -1) >= 0 || errno == EINTR));
}

}  // namespace

bool Connection::open() {
  const char* fd = getenv("PMI_FD");
  const char* port = getenv("PMI_PORT");
  by_port_ = !fd && port;
  fd_ = fd ? to_number(fd).value_or(-1) : port ? connect_to(port) : -1;
  queued_ = received_ = consumed_ = 0;
  is_open_ = fd_ >= 0;
  return is_open_;
}

// PMI_FD stays open: it is not ours, and our agent serves another session on it.
void Connection::close() {
  if (is_open_ && by_port_) ::close(fd_);
  is_open_ = false;
}

bool Connection::queue(std::string_view bytes) {
  if (bytes.empty()) return false;
  while (!bytes.empty()) {
    if (queued_ == output_.size() && !flush()) return false;
    const size_t count = std::min(bytes.size(), output_.size() - queued_);
    std::memcpy(&output_[queued_], bytes.data(), count);
    queued_ += count;
    bytes.remove_prefix(count);
  }
  return true;
}

bool Connection::flush() {
  const size_t size = queued_;
  queued_ = 0;
  for (size_t sent = 0; sent < size;) {
    const ssize_t count = send(fd_, &output_[sent], size - sent, MSG_NOSIGNAL);
    if (count < 0 && !should_retry(fd_, POLLOUT)) return false;
    if (count > 0) sent += count;
  }
  return true;
}

const wire::Message* Connection::call(std::string_view request) {
  return is_open_ && queue(request) && flush() ? receive() : nullptr;
}

const wire::Message* Connection::receive() {
  received_ -= consumed_;
  std::memmove(input_.data(), input_.data() + consumed_, received_);
  consumed_ = 0;
  for (;;) {
    const wire::Parsed parsed = wire::parse(input_.data(), received_, reply_);
    if (parsed.status == wire::Parsed::Complete) {
      consumed_ = parsed.size;
      return reply_.number("rc", 0) == 0 ? &reply_ : nullptr;
    }
    if (parsed.status != wire::Parsed::Incomplete) return nullptr;
    const ssize_t count = read(fd_, &input_[received_], input_.size() - received_);
    if (count == 0 || (count < 0 && !should_retry(fd_, POLLIN))) return nullptr;
    if (count > 0) received_ += count;
  }
}

}  // namespace mpicheck::shim
