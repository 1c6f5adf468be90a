#pragma once

#include <array>

#include "base/text.hpp"

namespace mpicheck {

using Version = std::array<int, 3>;
constexpr Version unknown_version{};

// From the start of the text, as in "4.2.2rc1".
inline Version parse_version(std::string_view text) {
  Version version{};
  const Words parts = split(text.substr(0, text.find_first_not_of("0123456789.")), ".");
  for (size_t index = 0; index < std::min(parts.size(), version.size()); ++index) {
    version.at(index) = to_number(parts[index]).value_or(0);
  }
  return version;
}

}  // namespace mpicheck
