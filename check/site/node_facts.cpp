#include "check/site/node_facts.hpp"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/system.hpp"

namespace mpicheck {
namespace {
constexpr int most_memory_nodes = 1024;
}

std::vector<int> parse_number_ranges(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string& range : split(text, ", ")) {
    const Words ends = split(range, "-");
    if (ends.empty() || !to_number(ends.front())) continue;
    const int last = std::min(to_number(ends.back()).value_or(-1), most_memory_nodes);
    for (int number = *to_number(ends.front()); number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

NodeFacts NodeFacts::measure() {
  NodeFacts node;
  struct statvfs shm {};
  if (statvfs("/dev/shm", &shm) == 0 && shm.f_blocks > 0) {  // No blocks means no limit.
    node.shm_free = uint64_t{shm.f_bavail} * shm.f_frsize;
  }
  rlimit locked{};
  if (getrlimit(RLIMIT_MEMLOCK, &locked) == 0) node.locked_memory_limit = locked.rlim_cur;
  const Words devices = list_folder("/sys/class/infiniband");
  if (!devices.empty()) node.rdma_device = devices.front();

  // An empty range: only a filter such as a container's seccomp profile refuses it.
  node.mbind_forbidden = syscall(SYS_mbind, nullptr, 0, 0, nullptr, 0, 0) != 0 && errno == EPERM;
  constexpr int mems_allowed = 4;  // MPOL_F_MEMS_ALLOWED
  std::array<uint64_t, most_memory_nodes / 64> mask{};
  syscall(SYS_get_mempolicy, nullptr, mask.data(), most_memory_nodes, nullptr, mems_allowed);
  for (int number = 0; number < most_memory_nodes; ++number) {
    if ((mask.at(number / 64) >> (number % 64) & 1) != 0) {
      node.allowed_memory_nodes.push_back(number);
    }
  }
  return node;
}

}  // namespace mpicheck
