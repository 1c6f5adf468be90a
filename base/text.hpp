// Small string helpers that C++17 lacks.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpicheck {

using Words = std::vector<std::string>;

constexpr std::string_view hex_digits = "0123456789abcdef";

constexpr bool starts_with(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && std::string_view(text.data(), prefix.size()) == prefix;
}

constexpr bool ends_with(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() &&
         std::string_view(text.data() + text.size() - suffix.size(), suffix.size()) == suffix;
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Value>
bool has(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <typename Range, typename Predicate>
bool any(const Range& range, Predicate predicate) {
  return std::any_of(std::begin(range), std::end(range), predicate);
}

inline bool one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return has(choices, text);
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return any(starts, [&](std::string_view start) { return starts_with(text, start); });
}

template <typename Number = int>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// Splits at any of the separators and drops empty pieces.
Words split(std::string_view text, std::string_view separators);
std::string join(const Words& words, std::string_view separator);

std::string_view base_name(std::string_view path);
std::string dir_name(std::string_view path);

// One line with no control characters, so users' text cannot forge output.
std::string printable(std::string_view text);

// The words as a shell would need them typed, on one line.
std::string shell_words(const Words& words);

// "0-2,5" for sorted numbers.
std::string number_ranges(const std::vector<int>& numbers);

// For exec: the result points into `words`.
std::vector<char*> null_terminated(const Words& words);

}  // namespace mpicheck
