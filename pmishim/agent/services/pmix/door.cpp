#include "pmishim/agent/services/pmix/door.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cstring>

#include "base/local_socket.hpp"
#include "base/socket_owner.hpp"
#include "base/tcp.hpp"
#include "check/offer.hpp"
#include "pmishim/agent/services/pmix/calls.hpp"
#include "pmishim/agent/services/pmix/fetcher.hpp"
#include "pmishim/agent/socket_hooks.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::agent {
namespace {

using release::group_format;
using release::GroupFormat;

struct Greeting {
  int rank = -1;
  Version version;
};

// Since PMIx 2, a client's greeting is one write, in which the namespace is followed by the rank in
// network order (PMIX_PTL_PUT_PROCID in ptl_base_handshake.h), and that by the client's version.
Greeting peek_greeting(int socket, const std::string& job) {
  std::array<char, 4096> bytes;
  const ssize_t count = recv(socket, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  const std::string_view greeting(bytes.data(), std::max<ssize_t>(count, 0));
  const size_t at = greeting.find(job + '\0');
  uint32_t rank = 0;
  const size_t version_at = at + job.size() + 1 + sizeof rank;
  if (at == std::string_view::npos || version_at > greeting.size()) return {};
  std::memcpy(&rank, &greeting[version_at - sizeof rank], sizeof rank);
  return {static_cast<int>(ntohl(rank)), parse_version(greeting.substr(version_at, 16))};
}

// Clients of PMIx 3 give up on an unanswered greeting after 12 s, but wait for ever for their job's
// data. Under a high mark, libpmix answers the greeting and does not see the request that follows.
void hold(int socket, bool held) {
  const int mark = held ? 16 << 10 : 1;
  setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
}

}  // namespace

PmixDoor::PmixDoor(Context& context, Library library)
    : PmixDoor(context, std::move(library), listen_on_loopback()) {}

PmixDoor::PmixDoor(Context& context, Library library, Fd listener)
    : context_(context),
      library_(std::move(library)),
      port_(port_of(listener.get())),
      listener_(context.loop, std::move(listener), io::Listener::Callers::ThisUser,
                [this](Fd socket) { admit(std::move(socket)); }),
      hang_ups_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      hang_up_watch_(context.loop, hang_ups_.get(), EV_READ, [this] { notice_hang_ups(); }) {
  hang_up_watch_.start();
}

void PmixDoor::admit(Fd socket) {
  const int fd = socket.get();
  Caller& caller = *(callers_[fd] = std::make_shared<Caller>());
  caller.socket = std::move(socket);
  caller.speaks.emplace(context_.loop, fd, EV_READ, [this, fd] {
    const auto speaker = callers_.extract(fd).mapped();
    speaker->speaks->stop();
    context_.loop.bury(speaker);
    greet(std::move(speaker->socket));
  });
  caller.speaks->start();
}

void PmixDoor::greet(Fd socket) {
  rules::Node& node = context_.node;
  const Greeting greeting = peek_greeting(socket.get(), context_.pmix_name());
  const int rank = greeting.rank;
  if (rank < 0 && peek_greeting(socket.get(), pmix_fetcher_name(context_)).rank == 0) {
    return hand_over(std::move(socket));
  }
  if (!node.sessions().is_local(rank)) return;
  if (context_.trace) context_.trace(fmt::format("rank {} asks: PMIx init", rank));
  if (!pmix_can_serve(release::version(), greeting.version)) {
    return node.notice(rules::wording::pmix_too_old(greeting.version, release::version()));
  }
  if (!library_.wake()) return;
  notice_hang_ups();  // of the task's last program
  // An MPI with a PMIx of its own may share its process with a library that has another. But
  // libpmix answers a whole job as it would its last caller (nptr->compat in PMIx 4.2.2's
  // ptl_base_connection_hdlr.c), and an MPI with an older PMIx hangs on those answers.
  const auto is_companion = [&](const auto& entry) {
    const Client& first = entry.second;
    return first.rank == rank && (first.version >= Version{4} || greeting.version < Version{4}) &&
           !first.held && holder_of_peers({first.socket.get(), socket.get()}) != 0;
  };
  if (!node.alone() && any(clients_, is_companion)) return hand_over(std::move(socket));
  const rules::ProcessId id = ++context_.last_process;
  node.call(id, Protocol::Pmix, rank);
  if (!node.join(id)) return node.hang_up(id);
  Client& client = clients_[id];
  client = {rank, greeting.version,
            Fd(checked(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0), "keeping a PMIx client"))};
  epoll_event hang_up{EPOLLRDHUP, {}};
  hang_up.data.u64 = id;
  epoll_ctl(hang_ups_.get(), EPOLL_CTL_ADD, client.socket.get(), &hang_up);
  hold(socket.get(), true);
  if (expects_groups_ && group_format(greeting.version) == GroupFormat::WithMembers &&
      group_format(release::version()) == GroupFormat::Plain) {
    auto [ours, theirs] = socket_pair();
    send_without_delay(socket.get());
    client.interpreter =
        std::make_shared<PmixInterpreter>(context_.loop, std::move(socket), std::move(ours));
    socket = std::move(theirs);
  }
  client.for_library = std::move(socket);
  open();
  if (node.alone() || served_.value_or(client.version) == client.version) introduce(client);
}

// libpmix keeps the job's data as it packed it for the first client, in a format that another
// version may not read (jobbkt in gds_hash.c of 4.2.2 and 5.0.7). So a program with another version
// waits for the last one's end, and then gets the job anew.
void PmixDoor::introduce(Client& client) {
  if (!client.for_library) return;
  const auto is_known = [](const auto& entry) { return !entry.second.for_library; };
  const bool is_other =
      std::exchange(served_, client.version).value_or(client.version) != client.version;
  if (is_other && !context_.node.alone() && !any(clients_, is_known)) library_.renew();
  hand_over(std::move(client.for_library));
}

void PmixDoor::open() {
  const rules::Node& node = context_.node;
  if (!node.roster() || (!node.alone() && node.sessions().earlier_pmix_program_remains())) return;
  for (auto& [id, client] : clients_) {
    if (!std::exchange(client.held, false)) continue;
    if (std::exchange(lost_one_, false)) library_.recount();
    introduce(client);
    hold(client.socket.get(), false);
  }
}

std::optional<Parent> PmixDoor::process_of(int rank) const {
  std::optional<Parent> found;
  for (const auto& [id, client] : clients_) {
    if (client.rank == rank && !client.held) {
      found = {id, rank, Protocol::Pmix, client.socket.get()};
    }
  }
  return found;
}

bool PmixDoor::has_client_before(const Version& version) const {
  return any(clients_, [&](const auto& entry) { return entry.second.version < version; });
}

std::optional<Version> PmixDoor::client_of_other_group_format() const {
  for (const auto& [id, client] : clients_) {
    if (client.version >= Version{4} && !client.interpreter &&
        group_format(client.version) != group_format(release::version())) {
      return client.version;
    }
  }
  return std::nullopt;
}

void PmixDoor::finalized(int rank) {
  // Processes that are alone share a rank, so it is taken to be the next that hangs up.
  if (context_.node.alone()) return void(++lone_finalizers_);
  for (auto& [id, client] : clients_) {
    if (client.rank != rank || client.held || std::exchange(client.finalized, true)) continue;
    context_.node.finalize(id);
  }
}

void PmixDoor::notice_hang_ups() {
  for (epoll_event event{}; epoll_wait(hang_ups_.get(), &event, 1, 0) == 1;) {
    context_.loop.run_posted();  // libpmix has told of a finalize before it answers the client.
    const auto gone = clients_.extract(rules::ProcessId{event.data.u64});
    if (!gone) continue;
    epoll_ctl(hang_ups_.get(), EPOLL_CTL_DEL, gone.mapped().socket.get(), nullptr);
    if (const auto& interpreter = gone.mapped().interpreter) {
      interpreter->close();
      context_.loop.bury(interpreter);
    }
    lost_one_ |= !gone.mapped().finalized;
    if (lone_finalizers_ > 0) context_.node.finalize(gone.key());
    lone_finalizers_ = std::max(lone_finalizers_ - 1, 0);
    context_.node.hang_up(gone.key());
  }
  if (context_.node.alone() && !clients_.empty() && std::exchange(lost_one_, false)) {
    library_.recount();
  }
  open();
}

}  // namespace mpicheck::agent
