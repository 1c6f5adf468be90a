// The ports of MPI_Publish_name.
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
    const bool done = verb == Verb::Unpublish
                          ? ports_.erase(name) > 0
                          : ports_.size() < most_names && ports_.emplace(name, port).second;
    return done ? "" : Answer();
  }

 private:
  static constexpr size_t most_names = 1 << 16;
  std::map<std::string, std::string> ports_;
};

}  // namespace mpicheck::rules
