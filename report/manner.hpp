// What a site and a user want to hear.
#pragma once

#include "report/message.hpp"

namespace mpicheck {

struct Manner {
  bool silent = false;
  std::vector<Kind> muted;
  std::string help;  // the site's address for it

  // The cause of a step's end, or of a failed call, is never hidden.
  bool hides(const Message& message) const {
    const bool explains_failure = message.action == Action::Refused ||
                                  message.action == Action::EndedStep ||
                                  message.kind == Kind::Spawn || message.kind == Kind::NotServed;
    return !explains_failure && (silent || has(muted, message.kind));
  }

  // From a list of IDs. Returns a complaint about each that is unknown.
  Words mute(std::string_view ids, std::string_view source) {
    Words complaints;
    for (const std::string& id : split(lower(ids), ", \t\r[]")) {
      if (const auto kind = kind_with_id(id)) {
        muted.push_back(*kind);
      } else {
        complaints.push_back("no message has the ID \"" + printable(id) + "\", which " +
                             std::string(source) + " names");
      }
    }
    return complaints;
  }

  auto fields() { return std::tie(silent, muted, help); }
};

}  // namespace mpicheck
