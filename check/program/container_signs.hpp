// Whether a command may start a container, by itself or through a script.
#pragma once

#include "launch/passage.hpp"
#include "launch/step.hpp"

namespace mpicheck {

// A mere mention of an engine counts: a passage that no container uses changes little.
launch::Passage find_passage(const Words& command, const Environment& env, const Step& step);

}  // namespace mpicheck
