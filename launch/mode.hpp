// What the user or the site wants done about a launch.
#pragma once

#include <array>
#include <cstdint>

#include "base/text.hpp"

namespace mpicheck {

enum class Mode : uint8_t { Off, Audit, Warn, Strict, Fix, Bridge };

constexpr std::array<std::string_view, 6> mode_names = {"off",    "audit", "warn",
                                                        "strict", "fix",   "bridge"};
constexpr const char* mode_variable = "SLURM_MPI_CHECK";
constexpr const char* mute_variable = "SLURM_MPI_CHECK_MUTE";

inline std::string name_of(Mode mode) {
  return std::string(mode_names.at(static_cast<size_t>(mode)));
}

inline std::optional<Mode> parse_mode(std::string_view text) {
  const auto* const name = std::find(mode_names.begin(), mode_names.end(), lower(trim(text)));
  if (name == mode_names.end()) return std::nullopt;
  return static_cast<Mode>(name - mode_names.begin());
}

inline std::string unknown_mode(std::string_view text, std::string_view source) {
  return "unknown mode \"" + printable(text) + "\" in " + std::string(source) +
         "; use fix, strict, warn, audit, bridge or off";
}

}  // namespace mpicheck
