// The ports of MPI_Publish_name, and the data of PMIx_Publish.
#pragma once

#include <map>

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

class Names {
 public:
  exchange::Answer answer(const exchange::NameQuestion& question, Serial asker = 0) {
    using Verb = exchange::NameQuestion::Verb;
    const auto& [verb, name, port] = question;
    const auto known = entries_.find(name);
    if (verb == Verb::UnpublishAll) {
      forget(asker);
    } else if (verb == Verb::Publish) {
      if (known != entries_.end() || entries_.size() == most_names ||
          bytes_ + port.size() > most_bytes) {
        return std::nullopt;
      }
      entries_[name] = {port, asker};
      bytes_ += port.size();
    } else if (known == entries_.end()) {
      return std::nullopt;
    } else if (verb == Verb::Lookup) {
      return known->second.port;
    } else {
      erase(known);
    }
    return "";
  }

  std::vector<exchange::NameQuestion> publications() const {
    std::vector<exchange::NameQuestion> all;
    all.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) {
      all.push_back({exchange::NameQuestion::Verb::Publish, name, entry.port});
    }
    return all;
  }

  void forget(Serial publisher) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const auto current = entry++;
      if (current->second.publisher == publisher) erase(current);
    }
  }

 private:
  struct Entry {
    std::string port;
    Serial publisher = 0;
  };
  using Entries = std::map<std::string, Entry>;

  void erase(Entries::iterator entry) {
    bytes_ -= entry->second.port.size();
    entries_.erase(entry);
  }

  static constexpr size_t most_names = 1 << 16;
  static constexpr size_t most_bytes = 64 << 20;
  size_t bytes_ = 0;
  Entries entries_;
};

}  // namespace mpicheck::rules
