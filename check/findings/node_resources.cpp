// Shared memory, locked memory and memory binding.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

constexpr uint64_t mebibyte = 1 << 20;
// Open MPI's segment for each rank, and about what MPICH's queues take.
constexpr uint64_t shm_per_rank = 4 * mebibyte;
constexpr uint64_t least_locked_memory = 64 * mebibyte;

// The setting that makes the MPI bind memory; empty if there is none.
std::string binding_setting(const Launch& launch) {
  const Environment& env = launch.env;
  const Family* family = launch.runtime.family;
  if (family == &open_mpi_family &&
      lower(env.get("OMPI_MCA_hwloc_base_mem_alloc_policy")) == "local_only") {
    return "OMPI_MCA_hwloc_base_mem_alloc_policy";
  }
  for (const char* name : {"I_MPI_BIND_NUMA", "I_MPI_BIND_ORDER", "I_MPI_HBW_POLICY"}) {
    if (family == &intel_mpi_family && !env.get(name).empty()) return name;
  }
  return "";
}

void memory_binding(const Launch& launch, Findings& out) {
  const std::string name = binding_setting(launch);
  if (name.empty()) return;
  const NodeFacts& node = launch.situation.node;
  const std::string setting = name + "=" + launch.env.get(name);
  const std::string subject = launch.facts.subject();
  if (node.mbind_forbidden) {
    out.push_back(
        {Kind::MemoryBinding,
         Severity::Warning,
         subject + " is set to bind memory, but the system call for that (mbind) is forbidden here",
         {setting, "mbind: Operation not permitted"},
         "Unset the variable, or allow mbind (CAP_SYS_NICE in a container)."});
  } else if (name == "I_MPI_BIND_NUMA" && !node.allowed_memory_nodes.empty() &&
             any(parse_number_ranges(launch.env.get(name)),
                 [&](int wanted) { return !has(node.allowed_memory_nodes, wanted); })) {
    out.push_back({Kind::MemoryBinding,
                   Severity::Warning,
                   subject + " is set to bind memory to NUMA nodes that this job may not use",
                   {setting, "allowed memory nodes: " + number_ranges(node.allowed_memory_nodes)},
                   "Name only the allowed NUMA nodes, or ask Slurm for the whole node."});
  }
}

}  // namespace

void shm_space(const NodeFacts& node, int local_tasks, Findings& out) {
  const uint64_t wanted = shm_per_rank * local_tasks;
  if (!node.shm_free || *node.shm_free >= wanted) return;
  out.push_back({Kind::ShmSpace,
                 Severity::Warning,
                 fmt::format("/dev/shm has too little room for {} ranks", local_tasks),
                 {fmt::format("{} KiB are free, and about {} KiB are needed.", *node.shm_free >> 10,
                              wanted >> 10)},
                 "Empty or enlarge /dev/shm. If it fills up, ranks crash with \"Bus error\"."});
}

void locked_memory(const NodeFacts& node, Findings& out) {
  if (node.rdma_device.empty() || node.locked_memory_limit >= least_locked_memory) return;
  out.push_back({Kind::LockedMemory,
                 Severity::Warning,
                 "the locked-memory limit is too low for this node's RDMA network card",
                 {fmt::format("ulimit -l: {} KiB", node.locked_memory_limit >> 10),
                  "device: " + node.rdma_device},
                 "An admin should set LimitMEMLOCK=infinity for slurmd, and "
                 "PropagateResourceLimitsExcept=MEMLOCK "
                 "in slurm.conf."});
}

void node_resources(const Launch& launch, Findings& out) {
  if (launch.runtime.family->abi.empty()) return;
  const Situation& situation = launch.situation;
  if (situation.local_tasks > 1) shm_space(situation.node, situation.local_tasks, out);
  locked_memory(situation.node, out);
  memory_binding(launch, out);
}

}  // namespace mpicheck::findings
