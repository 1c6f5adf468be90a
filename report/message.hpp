// One thing to tell a user, as a value. It can cross the network; render.hpp makes it text.
#pragma once

#include <tuple>

#include "base/environment.hpp"
#include "report/kind.hpp"

namespace mpicheck {

// An error is certain to break the launch; whatever only may is a warning.
enum class Severity : uint8_t { Info, Warning, Error };

// What was done about it.
enum class Action : uint8_t {
  Reported,
  Edited,
  Bridged,
  Refused,
  RefusedInProlog,
  EndedStep,
  RanUnchecked
};

struct Message {
  Kind kind = Kind::Unchecked;
  Severity severity = Severity::Warning;
  std::string sentence;  // without its full stop
  Words evidence{};
  std::string remedy{};
  Action action = Action::Reported;
  Edits edits{};  // those made, if the action is Edited

  auto fields() { return std::tie(kind, severity, sentence, evidence, remedy, action, edits); }
};
using Messages = std::vector<Message>;

// Whether two messages say the same, though perhaps on other evidence.
inline bool says_the_same(const Message& one, const Message& other) {
  return one.kind == other.kind && one.sentence == other.sentence;
}

inline bool refuses(const Messages& messages) {
  return any(messages, [](const Message& message) { return message.action == Action::Refused; });
}

inline bool add_if_new(Messages& messages, const Message& message) {
  if (any(messages, [&](const Message& old) { return says_the_same(old, message); })) return false;
  messages.push_back(message);
  return true;
}

}  // namespace mpicheck
