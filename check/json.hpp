// Findings as JSON, on one line. Bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <map>

#include "check/assessment.hpp"

namespace mpicheck {

// `extra` adds text fields; `outcomes` is what each --mpi type would do.
std::string to_json(const Facts& facts, const Situation& situation, const Assessment& assessment,
                    const std::map<std::string, std::string>& extra,
                    const std::map<std::string, Assessment>& outcomes = {});

std::string to_json(const Findings& findings, const std::map<std::string, std::string>& extra);

}  // namespace mpicheck
