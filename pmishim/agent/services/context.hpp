// What the servers share.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pmishim/io/channel.hpp"
#include "pmishim/io/worker.hpp"
#include "pmishim/rules/node/node.hpp"

namespace mpicheck::agent {

// The process that spawns.
struct Parent {
  rules::ProcessId id = 0;
  int rank = 0;
  Protocol protocol = Protocol::Wire;
  int connection = -1;
  rules::Brood::OnStart on_start;
};

struct Context {
  io::Loop& loop;
  io::Worker& worker;
  rules::Node& node;
  Allocation allocation;
  std::function<void(Parent, SpawnRequest)> spawn;
  std::function<pid_t(int rank)> process_of;      // the task's; 0 once it has ended
  std::function<void(const std::string&)> trace;  // empty unless the user wants one
  rules::ProcessId last_process = 0;

  const Step& step() const { return node.setup().step; }
  const std::optional<Birth>& birth() const { return node.setup().birth; }
  World world() const { return birth() ? step().number : 0; }
  uint32_t first_step() const { return birth() ? birth()->first_step : step().number; }
  // For the universe's size. Without the plugin nothing can be spawned.
  int room() const { return node.setup().gets_statuses ? allocation.slots() : 0; }

  // Unique among the steps that can share a node: MPIs name their shared memory after it.
  std::string job_name(World world) const {
    return fmt::format("mpi-check.{}.{}", step().job_number, world == 0 ? first_step() : world);
  }
  std::string job_name() const { return job_name(world()); }

  // Open MPI 5 tells namespaces apart by 16 bits of a hash, and by a number after "@"
  // (opal_pmix_convert_nspace in pmix_base_fns.c).
  std::string pmix_name(World world) const {
    return world == 0 ? job_name(0) : fmt::format("{}@{}", job_name(0), world);
  }
  std::string pmix_name() const { return pmix_name(world()); }
};

}  // namespace mpicheck::agent
