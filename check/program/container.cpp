#include "check/program/container.hpp"

namespace mpicheck {

std::optional<ContainerCommand> find_container(const Words& command) {
  using Engine = ContainerCommand::Engine;
  for (size_t index = 0; index < command.size(); ++index) {
    const std::string_view name = base_name(command[index]);
    if (one_of(name, {"apptainer", "singularity"})) return {{Engine::Apptainer, index}};
    if (name == "ch-run") return {{Engine::Charliecloud, index}};
    if (one_of(name, {"podman", "podman-hpc", "docker", "enroot", "shifter", "sarus"})) {
      return {{Engine::Other, index}};
    }
  }
  return std::nullopt;
}

}  // namespace mpicheck
