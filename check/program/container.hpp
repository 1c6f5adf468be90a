// Commands that run a program in a container, whose files are not the host's.
#pragma once

#include "base/text.hpp"

namespace mpicheck {

struct ContainerCommand {
  enum class Engine { Apptainer, Charliecloud, Other };
  Engine engine = Engine::Other;
  size_t engine_word = 0;
  std::optional<size_t> program_word;  // unless the image chooses, or an option is not understood
};

// The first container engine that the words name, even behind a wrapper.
std::optional<ContainerCommand> find_container(const Words& command);

}  // namespace mpicheck
