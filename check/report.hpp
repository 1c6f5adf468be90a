// Findings as text. Every line is made printable here.
#pragma once

#include "check/assessment.hpp"

namespace mpicheck {

std::string name_of(Severity severity);

// "mpi-check: error: MESSAGE. [ID]", then the evidence and the remedy, indented.
std::string describe(const Finding& finding, bool colour = false);

// "mpi-check: MESSAGE; ACTION. [ID]"
std::string describe_repair(const Finding& finding, const std::string& action);
std::string describe_edits(const Edits& edits);

std::string painted(std::string_view text, Severity severity, bool colour);

}  // namespace mpicheck
