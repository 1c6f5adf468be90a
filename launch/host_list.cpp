#include "launch/host_list.hpp"

#include "launch/step.hpp"

namespace mpicheck {
namespace {

// Each stem with each number of "08-10,15" after it.
Words with_numbers(const Words& stems, std::string_view ranges) {
  Words names;
  for (const std::string& stem : stems) {
    for (const std::string& range : split(ranges, ",")) {
      const Words ends = split(range, "-");
      const auto first = to_number<uint32_t>(ends.empty() ? "" : ends.front());
      const auto last = to_number<uint32_t>(ends.empty() ? "" : ends.back());
      if (!first || !last || size_t{*last - *first} + names.size() >= most_nodes) return {};
      for (uint64_t number = *first; number <= *last; ++number) {
        const std::string digits = std::to_string(number);
        const size_t zeros = ends[0].size() - std::min(ends[0].size(), digits.size());
        names.emplace_back(stem).append(zeros, '0').append(digits);
      }
    }
  }
  return names;
}

}  // namespace

Words expand_host_list(std::string_view list) {
  Words all;
  Words stems = {""};
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || list[at] == ',') {
      if (stems.empty() || stems[0].empty() || all.size() + stems.size() > most_nodes) return {};
      all.insert(all.end(), stems.begin(), stems.end());
      stems = {""};
    } else if (list[at] == '[') {
      const size_t end = list.find(']', at);
      if (end == std::string_view::npos) return {};
      stems = with_numbers(stems, list.substr(at + 1, end - at - 1));
      at = end;
    } else {
      for (std::string& stem : stems) stem += list[at];
    }
  }
  return all;
}

}  // namespace mpicheck
