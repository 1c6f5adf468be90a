#include "base/environment.hpp"

#include <unistd.h>

namespace mpicheck {

Environment Environment::current() {
  Words entries;
  for (char** entry = environ; *entry; ++entry) entries.emplace_back(*entry);
  return Environment(std::move(entries));
}

size_t Environment::position(std::string_view name) const {
  const auto is_it = [&](const std::string& entry) {
    return starts_with(entry, name) && entry[name.size()] == '=';
  };
  return std::find_if(entries_.begin(), entries_.end(), is_it) - entries_.begin();
}

std::optional<std::string> Environment::find(std::string_view name) const {
  const size_t index = position(name);
  if (index == entries_.size()) return std::nullopt;
  return entries_[index].substr(name.size() + 1);
}

void Environment::set(std::string_view name, std::string_view value) {
  const size_t index = position(name);
  if (index == entries_.size()) entries_.emplace_back();
  entries_[index].assign(name).append("=").append(value);
}

void Environment::unset(std::string_view name) {
  unset_prefix(std::string(name) + "=");
}

void Environment::unset_prefix(std::string_view prefix) {
  const auto matches = [&](const std::string& entry) { return starts_with(entry, prefix); };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), matches), entries_.end());
}

void Environment::apply(const Edits& edits) {
  for (const Edit& edit : edits) {
    // An empty item would add the working directory to a search path.
    const std::string old = get(edit.name);
    const char* colon = old.empty() ? "" : ":";
    switch (edit.kind) {
      case Edit::Kind::Set:
        set(edit.name, edit.value);
        break;
      case Edit::Kind::SetDefault:
        if (!has(edit.name)) set(edit.name, edit.value);
        break;
      case Edit::Kind::Unset:
        unset(edit.name);
        break;
      case Edit::Kind::UnsetPrefix:
        unset_prefix(edit.name);
        break;
      case Edit::Kind::Prepend:
        set(edit.name, edit.value + colon + old);
        break;
      case Edit::Kind::Append:
        set(edit.name, old + colon + edit.value);
        break;
    }
  }
}

Environment Environment::select(std::initializer_list<std::string_view> prefixes) const {
  Words chosen;
  std::copy_if(entries_.begin(), entries_.end(), std::back_inserter(chosen),
               [&](const std::string& entry) { return starts_with_any(entry, prefixes); });
  return Environment(std::move(chosen));
}

}  // namespace mpicheck
