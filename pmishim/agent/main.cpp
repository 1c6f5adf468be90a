// mpi-check-agent: one for each node and step, started by the node's first launcher.
#include <hwloc.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "pmishim/agent/agent.hpp"

namespace mpicheck::agent {
namespace {

void detach_from_task() {
  leave_task();
  // Stacks of `ulimit -s` and a heap for each thread would not fit under a hard `ulimit -v`.
  set_thread_stack_size(2 << 20);
  mallopt(M_ARENA_MAX, 1);
  // A fixed threshold, or the heap would keep what a large fence has freed.
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  umask(077);
}

// libpmix can hang as it stops, and nothing of ours may outlive the step.
void exit_within(std::chrono::seconds time) {
  signal(SIGALRM, SIG_IGN);  // drops one that was meant for the tasks
  signal(SIGALRM, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  alarm(time.count());
}

// For `mpi-check node`, which is static and so cannot load hwloc.
int print_topology() {
  setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0) return 1;
  fmt::print("{} {} {}\n", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU),
             hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE),
             hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE));
  hwloc_topology_destroy(topology);
  return 0;
}

int serve() {
  struct stat listener {};
  if (fstat(launch::listener_fd, &listener) != 0 || !S_ISSOCK(listener.st_mode)) {
    throw std::runtime_error("this is an internal part; see mpi-check --help");
  }
  detach_from_task();
  io::Loop loop;
  Agent agent(loop, Fd(launch::listener_fd));
  loop.run();
  exit_within(delay::clean_up);
  agent.close();
  _exit(0);
}

}  // namespace
}  // namespace mpicheck::agent

int main(int argc, char** argv) try {
  using namespace mpicheck;
  const Words arguments(argv + 1, argv + argc);
  if (arguments == Words{"topology"}) return agent::print_topology();
  if (arguments.size() == 2 && arguments[0] == "meet") return agent::meeting_main(arguments[1]);
  if (arguments == Words{"fetch"}) return agent::PmixServer::fetcher_main();
  return agent::serve();
} catch (const std::exception& error) {
  mpicheck::write_all(STDERR_FILENO, std::string("mpi-check: ") + error.what() + "\n");
  return 2;
}
