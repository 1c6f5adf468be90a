// Where a plugin has put the tasks into a container, the agent still sees the host's files.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/process.hpp"
#include "launch/conversation.hpp"
#include "launch/installation.hpp"

namespace mpicheck::agent {

inline bool tasks_are_contained() {
  return exists(descriptor_path(launch::container_root_fd) + "/.");
}

// Our files, at a path by which the tasks can reach them.
inline Installation as_tasks_see(const std::string& folder) {
  return {tasks_are_contained() ? "/proc/" + std::to_string(getpid()) + "/root" + folder : folder};
}

// While it lives, this thread and the processes that it starts see the tasks' files. Nothing may
// load a library meanwhile.
class ContainerView {
 public:
  ContainerView() {
    if (!tasks_are_contained()) return;
    checked(unshare(CLONE_FS), "unshare");
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);  // The image's loader needs none.
    host_root_ = open_root();
    change_root(launch::container_root_fd);
  }
  ContainerView(const ContainerView&) = delete;
  ContainerView& operator=(const ContainerView&) = delete;
  ~ContainerView() {
    if (host_root_ && (fchdir(host_root_.get()) != 0 || chroot(".") != 0)) std::abort();
  }

 private:
  Fd host_root_;
};

}  // namespace mpicheck::agent
