// Separate copies of an MPI program can be what a user wants. No I/O.
#pragma once

#include "check/assessment.hpp"

namespace mpicheck {

// Why the tasks may be meant to work apart, as in "srun was given --multi-prog"; else empty.
std::string sign_of_farm(const Facts& facts, const Assessment& assessment,
                         const Situation& situation, const Ticket& ticket);

// Rewords a mismatch for such a step, whose user must not be sent to a command that merges it.
void word_for_farm(Message& message, const std::string& sign);

}  // namespace mpicheck
