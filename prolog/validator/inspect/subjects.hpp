// What `mpi-check inspect` can be asked about, beside a program. Each function that takes premises
// prints its answer and returns the exit status.
#pragma once

#include "check/program/container.hpp"
#include "prolog/validator/inspect/judgement.hpp"

namespace mpicheck::validator {

ExitStatus survey(const std::string& folder, const Premises& premises);

// Nothing, and no output, unless the command is a launcher with a program or a script that calls
// one.
std::optional<ExitStatus> inspect_launches(const Words& command, const Premises& premises);

// As find_container, but not where the engine's name is only an MPI program's argument.
std::optional<ContainerCommand> container_started_by(const Words& command, const Environment& env);
ExitStatus inspect_container(const Words& command, const ContainerCommand& container,
                             const Premises& premises);

}  // namespace mpicheck::validator
