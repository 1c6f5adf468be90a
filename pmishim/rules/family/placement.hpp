// Which nodes a spawn's tasks go to. Slurm would put every step that overlaps on the same ones.
#pragma once

#include "pmishim/exchange/family.hpp"

namespace mpicheck::rules {

// `load` is the number of tasks that each node of the allocation runs. Free slots are taken first,
// in order, and then the nodes with the least load. No node gets more than it has CPUs.
exchange::Placement place(const exchange::RoomQuestion& question, std::vector<int> load);

}  // namespace mpicheck::rules
