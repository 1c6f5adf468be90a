#include "spank/launcher/host_side.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "base/process.hpp"
#include "launch/installation.hpp"

namespace mpicheck::launcher {
namespace {

void write_setting(const char* path, const std::string& text) {
  const Fd file(checked(open(path, O_WRONLY | O_CLOEXEC), path));
  checked(write_all(file.get(), text) ? 0 : -1, path);
}

std::string onto_itself(unsigned id) {
  return std::to_string(id) + " " + std::to_string(id) + " 1";
}

// The agent keeps the right, with which it looks into the container.
void gain_right_to_change_root() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (user == 0) return;
  checked(unshare(CLONE_NEWUSER), "making a user namespace");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", onto_itself(user));
  write_setting("/proc/self/gid_map", onto_itself(group));
  constexpr uint32_t right = 1U << CAP_SYS_CHROOT;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets = {{{right, right, right}, {}}};
  checked(static_cast<int>(syscall(SYS_capset, &header, sets.data())), "capset");
  checked(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_CHROOT, 0, 0), "prctl");
}

}  // namespace

bool is_contained(const Ticket& ticket) {
  if (ticket.host_root_fd < 0) return false;
  const std::string host = descriptor_path(ticket.host_root_fd);
  const std::string agent = Installation{ticket.installation}.agent();
  return file_identity("/") != file_identity(host) || (!exists(agent) && exists(host + agent));
}

void require_hosts_network(const Ticket& ticket) {
  if (is_contained(ticket) && file_identity(own_network) != ticket.host_network) {
    throw std::runtime_error("the container has a network of its own");
  }
}

void do_on_host(const Ticket& ticket, const std::function<void()>& work) {
  require_hosts_network(ticket);
  const std::string failure = failure_in_child([&] {
    gain_right_to_change_root();
    change_root(ticket.host_root_fd);
    work();
  });
  if (!failure.empty()) throw std::runtime_error("outside the container: " + failure);
}

}  // namespace mpicheck::launcher
