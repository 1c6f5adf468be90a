// mpi-check-agent: one for each node and step, started by the node's first launcher.
#include <hwloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "pmishim/agent/agent.hpp"

namespace mpicheck::agent {
namespace {

// We inherit one task's CPU and limits, and get every signal that is sent to the step.
void detach_from_task() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  signal(SIGCHLD, SIG_DFL);
  std::array<cpu_set_t, 8> everywhere;
  std::fill_n(reinterpret_cast<char*>(everywhere.data()), sizeof everywhere, '\xff');
  sched_setaffinity(0, sizeof everywhere, everywhere.data());
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {  // The table is a file in memory.
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  umask(077);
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
  Loop loop;
  const Agent agent(loop, Fd(launch::listener_fd), Fd(launch::ledger_fd));
  loop.run();
  return 0;
}

}  // namespace
}  // namespace mpicheck::agent

int main(int argc, char** argv) try {
  using namespace mpicheck;
  const Words arguments(argv + 1, argv + argc);
  if (arguments == Words{"topology"}) return agent::print_topology();
  if (arguments.size() == 2 && arguments[0] == "end-step") {
    return agent::end_step_main(arguments[1]);
  }
  if (arguments.size() == 3 && arguments[0] == "host-names") {
    return agent::host_names_main(arguments[1], arguments[2]);
  }
  return agent::serve();
} catch (const std::exception& error) {
  mpicheck::write_all(STDERR_FILENO, std::string("mpi-check: ") + error.what() + "\n");
  return 2;
}
