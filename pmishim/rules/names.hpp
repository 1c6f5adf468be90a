// The ports of MPI_Publish_name, and the data of PMIx_Publish.
#pragma once

#include <map>

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

class Names {
 public:
  exchange::Answer answer(const exchange::NameQuestion& question) {
    using exchange::Answer;
    using Verb = exchange::NameQuestion::Verb;
    const auto& [verb, name, port] = question;
    if (verb == Verb::Lookup) return ports_.count(name) > 0 ? ports_[name] : Answer();
    const auto known = ports_.find(name);
    if (verb == Verb::Unpublish) {
      if (known == ports_.end()) return std::nullopt;
      bytes_ -= known->second.size();
      ports_.erase(known);
      return "";
    }
    if (known != ports_.end() || ports_.size() == most_names || bytes_ + port.size() > most_bytes) {
      return std::nullopt;
    }
    bytes_ += ports_.emplace(name, port).first->second.size();
    return "";
  }

 private:
  static constexpr size_t most_names = 1 << 16;
  static constexpr size_t most_bytes = 64 << 20;
  size_t bytes_ = 0;
  std::map<std::string, std::string> ports_;
};

}  // namespace mpicheck::rules
