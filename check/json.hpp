// Findings as JSON, on one line. Bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <map>
#include <nlohmann/json.hpp>  // Not every package of 3.6 has json_fwd.hpp.

#include "check/assessment.hpp"

namespace mpicheck {

nlohmann::json as_json(const Facts& facts, const Situation& situation,
                       const Assessment& assessment);
std::string one_line(const nlohmann::json& value);

// `extra` adds text fields.
std::string to_json(const Facts& facts, const Situation& situation, const Assessment& assessment,
                    const std::map<std::string, std::string>& extra);

std::string to_json(const Findings& findings, const std::map<std::string, std::string>& extra);

}  // namespace mpicheck
