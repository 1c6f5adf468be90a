// An environment as a value: the check reasons about the job's, never its own.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "base/text.hpp"

namespace mpicheck {

struct Edit {
  enum class Kind : uint8_t { Set, SetDefault, Unset, UnsetPrefix, Prepend, Append };
  Kind kind = Kind::Set;
  std::string name;
  std::string value;

  static Edit set(std::string name, std::string value) {
    return {Kind::Set, std::move(name), std::move(value)};
  }
  static Edit set_default(std::string name, std::string value) {
    return {Kind::SetDefault, std::move(name), std::move(value)};
  }
  static Edit unset(std::string name) { return {Kind::Unset, std::move(name), {}}; }
  static Edit unset_prefix(std::string prefix) {
    return {Kind::UnsetPrefix, std::move(prefix), {}};
  }
  // These two extend a list that colons separate.
  static Edit prepend(std::string name, std::string value) {
    return {Kind::Prepend, std::move(name), std::move(value)};
  }
  static Edit append(std::string name, std::string value) {
    return {Kind::Append, std::move(name), std::move(value)};
  }

  auto fields() { return std::tie(kind, name, value); }
};
using Edits = std::vector<Edit>;

template <typename Item>
void extend(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

class Environment {
 public:
  Environment() = default;
  explicit Environment(Words entries) : entries_(std::move(entries)) {}
  static Environment current();

  std::optional<std::string> find(std::string_view name) const;
  std::string get(std::string_view name) const { return find(name).value_or(""); }
  bool has(std::string_view name) const { return position(name) < entries_.size(); }
  int number(std::string_view name, int otherwise) const {
    return to_number(trim(get(name))).value_or(otherwise);
  }

  // A variable that is already set keeps its place.
  void set(std::string_view name, std::string_view value);
  // NAME=value.
  void put(const std::string& entry) {
    set(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  void unset(std::string_view name);
  void apply(const Edits& edits);

  // The entries that start with one of the prefixes; "NAME=" selects a single variable.
  Environment select(std::initializer_list<std::string_view> prefixes) const;

  const Words& entries() const { return entries_; }
  auto fields() { return std::tie(entries_); }

 private:
  size_t position(std::string_view name) const;
  void unset_prefix(std::string_view prefix);

  Words entries_;
};

}  // namespace mpicheck
