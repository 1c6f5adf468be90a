// The one place where messages become text for users. Every line is made printable here.
#pragma once

#include "report/manner.hpp"

namespace mpicheck {

std::string name_of(Severity severity);

// A headline that ends in "[ID]", and unless a repair makes them needless, the evidence and the
// remedy, indented.
std::string render(const Message& message, bool colour = false);
// Those that are wanted, and then where to get help with them.
std::string render(const Messages& messages, const Manner& manner = {});

// One line of SLURM_MPI_CHECK_TRACE.
std::string render_trace(std::string_view speaker, std::string_view text);

std::string painted(std::string_view text, Severity severity, bool colour);

}  // namespace mpicheck
