// A spawn's programs, folders and hosts, once they have been looked up.
#pragma once

#include "pmishim/agent/spawn/heritage.hpp"
#include "pmishim/exchange/family.hpp"

namespace mpicheck::agent {

struct Order {
  Heritage heritage;
  Words nodes;  // of the allocation
  exchange::RoomQuestion room;
  std::vector<Birth::Program> programs;

  // It reads the file system. Throws with the cause if the spawn cannot be done.
  static Order from(const SpawnRequest& request, Heritage heritage, const Allocation& allocation,
                    const std::string& own_node);
};

}  // namespace mpicheck::agent
