// The one place where messages become text for users. Every line is made printable here.
#pragma once

#include "report/message.hpp"

namespace mpicheck {

std::string name_of(Severity severity);

// A headline that ends in "[ID]", and unless a repair makes them needless, the evidence and the
// remedy, indented.
std::string render(const Message& message, bool colour = false);
std::string render(const Messages& messages);

// One line of SLURM_MPI_CHECK_TRACE.
std::string render_trace(std::string_view speaker, std::string_view text);

std::string painted(std::string_view text, Severity severity, bool colour);

}  // namespace mpicheck
