// PMI_process_mapping: "(vector,(first node,node count,ranks on each),...)", repeated as needed.
#pragma once

#include <array>

#include "base/text.hpp"

namespace mpicheck::wire {

constexpr std::string_view mapping_key = "PMI_process_mapping";

// Empty if it would not fit a PMI-1 line; MPIs then compare host names instead.
std::string format_mapping(const std::vector<int>& node_of_rank);

// Calls visit(rank, node) for ranks 0 to size - 1. False if the text is not a mapping.
template <typename Visit>
bool expand_mapping(std::string_view text, int size, Visit visit) {
  if (!starts_with(text, "(vector,")) return false;
  const char* const end = text.data() + text.size();
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const char* const first_block = std::find_if(text.data(), end, is_digit);
  const char* at = first_block;
  for (int rank = 0; rank < size;) {
    if (at == end) at = first_block;
    std::array<int, 3> block{};
    for (int& number : block) {
      const auto result = std::from_chars(at, end, number);
      if (result.ec != std::errc() || number > size) return false;
      at = std::find_if(result.ptr, end, is_digit);
    }
    const auto [first, nodes, each] = block;
    if (nodes < 1 || each < 1) return false;
    for (int64_t index = 0; index < int64_t{nodes} * each && rank < size; ++index) {
      visit(rank++, first + static_cast<int>(index / each));
    }
  }
  return true;
}

}  // namespace mpicheck::wire
