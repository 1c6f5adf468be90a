// What a task must arrange so that the bridge reaches into a container that its command starts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

namespace mpicheck::launch {

struct Passage {
  // What may stand between the ranks of one node.
  enum class Walls : uint8_t {
    None,
    UserNamespaces,
    Containment,  // each also has a /dev/shm, and perhaps process IDs, of its own
  };
  bool apptainer = false;  // or Singularity
  bool charliecloud = false;
  bool carries_variables = false;  // past an option that clears the environment
  bool binds_shim = false;         // as Apptainer binds a GPU's libraries
  bool binds_memory = false;       // one /dev/shm for the ranks of a node
  Walls walls = Walls::None;
  std::string memory_folder;            // what is bound there; empty if it could not be made
  std::optional<uint32_t> user, group;  // the IDs inside, where the command chooses them

  bool empty() const { return !apptainer && !charliecloud; }
  auto fields() {
    return std::tie(apptainer, charliecloud, carries_variables, binds_shim, binds_memory, walls,
                    memory_folder, user, group);
  }
};

}  // namespace mpicheck::launch
