// What a rank asks for when it spawns, and what the new step is told of its birth.
#pragma once

#include "launch/hub_call.hpp"

namespace mpicheck {

struct Pair {
  std::string key, value;
  auto fields() { return std::tie(key, value); }
};
using Pairs = std::vector<Pair>;

enum class Protocol : uint8_t { Wire, Pmix };

// The step that a user starts and all that it spawns are a family. A world is one step of it: 0 for
// the first, and Slurm's number for each other.
using World = uint32_t;
// Counts a family's spawns from 1, since a step has no number until it starts.
using Serial = uint32_t;

struct Member {
  static constexpr int every_rank = -1;
  World world = 0;
  int rank = 0;

  bool operator<(const Member& other) const {
    return std::tie(world, rank) < std::tie(other.world, other.rank);
  }
  bool operator==(const Member& other) const { return world == other.world && rank == other.rank; }
  auto fields() { return std::tie(world, rank); }
};

struct SpawnRequest {
  struct Program {
    Words command;
    int count = 0;
    Pairs keys;       // by their names in the MPI standard
    Words variables;  // NAME=value
  };
  std::vector<Program> programs;
  Pairs preput;  // for the children's key-value store
};

struct Birth {
  struct Program {
    Words command;
    int count = 0;
    std::string folder;
    Words variables;
    auto fields() { return std::tie(command, count, folder, variables); }
  };

  // Slurm drops a variable of 128 KiB, and it travels in hexadecimal.
  static constexpr size_t largest = 60 << 10;

  std::vector<Program> programs;
  Pairs preput;
  Member parent;
  Protocol protocol = Protocol::Wire;
  bool parent_is_mpi = false;  // so it waits until every child has started MPI too
  int cpus_per_task = 1;
  uint32_t first_step = 0;
  Serial serial = 0;
  std::string hub_host;  // of the family's first step; empty if that is the host of this srun
  HubContact hub;

  size_t program_of(int rank) const {
    size_t index = 0;
    while (index + 1 < programs.size() && (rank -= programs[index].count) >= 0) ++index;
    return index;
  }

  auto fields() {
    return std::tie(programs, preput, parent, protocol, parent_is_mpi, cpus_per_task, first_step,
                    serial, hub_host, hub);
  }
};

}  // namespace mpicheck
