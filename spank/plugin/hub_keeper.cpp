#include "spank/plugin/hub_keeper.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/tcp.hpp"
#include "launch/delays.hpp"
#include "spank/plugin/srun_options.hpp"

namespace mpicheck::plugin {
namespace {

// No public header has this function, but every srun from 22.05 to 26.05 exports it.
PortRange srun_port_range() {
  using Getter = const uint16_t* (*)();
  const auto get = reinterpret_cast<Getter>(dlsym(RTLD_DEFAULT, "slurm_get_srun_port_range"));
  const uint16_t* ends = get ? get() : nullptr;
  return ends ? PortRange{ends[0], ends[1]} : PortRange{};
}

Words hub_command(const Installation& installation) {
  Words command = {installation.hub()};
  // All words count: a later component may have the option, and a false alarm does no harm.
  if (SrunOptions::parse(read_words("/proc/self/cmdline")).ignores_signals) {
    command.emplace_back(hub_avoids_sigterm);
  }
  return command;
}

}  // namespace

HubKeeper::HubKeeper(const Installation& installation, std::optional<int> spare)
    : command_(hub_command(installation)),
      env_(Environment::current().select({"SLURM_MPI_CHECK_TIMEOUT="})) {
  checked(access(command_[0].c_str(), X_OK), command_[0].c_str());
  const PortRange range = srun_port_range();
  if (spare) listener_ = listen_in_range(range, *spare);
  if (!listener_) {
    listener_ = listen_anywhere();
    if (range.count() > 0) reach_ = Reach::Doubtful;
  }
  contact_ = HubContact::with_new_secret(port_of(listener_.get()));
  std::tie(ours_, hubs_) = socket_pair();
  send_all(ours_.get(), contact_.secret);

  // srun handles its signals on one thread, so this one must take none.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);  // whatever `ulimit -s` says
  const auto body = [](void* self) -> void* {
    static_cast<HubKeeper*>(self)->start_hub_when_called();
    return nullptr;
  };
  const int error = pthread_create(&thread_, &attributes, body, this);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting a thread");
}

void HubKeeper::start_hub_when_called() noexcept {
  std::array<pollfd, 2> events = {{{hubs_.get(), POLLRDHUP, 0}, {listener_.get(), POLLIN, 0}}};
  while (poll(events.data(), events.size(), -1) < 0 || events[1].revents != 0) {
    try {
      static_assert(hub_listener_fd == 3 && hub_control_fd == 4);
      start_process(command_, env_, {-1, -1, STDERR_FILENO, listener_.get(), hubs_.get()});
      break;
    } catch (const std::exception&) {
      // The user has run out of processes for now.
      if (poll(events.data(), 1, static_cast<int>(delay::tick.count())) > 0) break;
    }
  }
  listener_ = Fd();
  hubs_ = Fd();
}

std::optional<int> HubKeeper::close() {
  shutdown(ours_.get(), SHUT_WR);
  pthread_join(thread_, nullptr);
  const timeval patience{delay::helper_exit.count(), 0};
  setsockopt(ours_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::optional<int> exit_code;
  for (uint8_t byte = 0; read(ours_.get(), &byte, 1) == 1;) exit_code = byte;
  return exit_code;
}

}  // namespace mpicheck::plugin
