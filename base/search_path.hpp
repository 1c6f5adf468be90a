#pragma once

#include "base/environment.hpp"

namespace mpicheck {

// The file that slurmstepd would execute for `name`. Unlike a shell, it looks up "dir/name" on
// PATH too, ignores the execute bit, and falls back to the working directory (task.c, _build_path).
std::string resolve_like_slurm(const std::string& name, const Environment& env);

// The first executable `name` on PATH, as execvp finds it; empty if there is none.
std::string resolve_like_shell(const std::string& name, const Environment& env);

}  // namespace mpicheck
