#include "report/render.hpp"

#include <array>

namespace mpicheck {
namespace {

std::string describe_edits(const Edits& edits) {
  if (!any(edits, [](const Edit& edit) { return edit.kind != Edit::Kind::Unset; })) {
    return edits.size() == 1 ? "unsetting it" : "unsetting them";
  }
  Words actions;
  for (const Edit& edit : edits) {
    if (edit.kind == Edit::Kind::Set) {
      actions.push_back("setting " + edit.name + "=" + edit.value);
    } else if (edit.kind == Edit::Kind::Unset) {
      actions.push_back("unsetting " + edit.name);
    } else {
      actions.push_back("adding " + edit.value + " to " + edit.name);
    }
  }
  return join(actions, ", ");
}

bool is_repaired(const Message& message) {
  return message.action == Action::Edited || message.action == Action::Bridged;
}

std::string describe_action(const Message& message) {
  switch (message.action) {
    case Action::Edited:
      return ". To fix this, mpi-check is " + describe_edits(message.edits);
    case Action::Bridged:
      return ". To fix this, mpi-check connects the processes itself (bridging)";
    case Action::EndedStep:
      return ". mpi-check is ending the step";
    case Action::RanUnchecked:
      return ". The program runs without the check";
    default:
      return "";
  }
}

}  // namespace

std::string name_of(Severity severity) {
  constexpr std::array names = {"info", "warning", "error"};
  return names.at(static_cast<size_t>(severity));
}

std::string painted(std::string_view text, Severity severity, bool colour) {
  constexpr std::array starts = {"\x1b[1;32m", "\x1b[1;33m", "\x1b[1;31m"};
  if (!colour) return std::string(text);
  return starts.at(static_cast<size_t>(severity)) + std::string(text) + "\x1b[0m";
}

std::string render(const Message& message, bool colour) {
  const bool repaired = is_repaired(message);
  std::string text = "mpi-check: ";
  if (!repaired && message.action != Action::RanUnchecked) {
    text += painted(name_of(message.severity), message.severity, colour) + ": ";
  }
  text += printable(message.sentence + describe_action(message));
  text.append(". [").append(id_of(message.kind)).append("]\n");
  if (repaired) return text;
  for (const std::string& line : message.evidence) text += "  " + printable(line) + "\n";
  if (!message.remedy.empty()) text += "  " + printable(message.remedy) + "\n";
  if (message.action == Action::Refused) {
    text += "  mpi-check stopped the program. To run it anyway, use --mpi-check=warn.\n";
  }
  if (message.action == Action::RefusedInProlog) {
    text += "  mpi-check stopped the program. To run it anyway, use --prolog=none.\n";
  }
  return text;
}

std::string render(const Messages& messages, const Manner& manner) {
  std::string text;
  bool may_need_help = false;
  for (const Message& message : messages) {
    if (manner.hides(message)) continue;
    text += render(message);
    may_need_help |= !is_repaired(message) && !manner.help.empty();
  }
  return may_need_help ? text + "  For help: " + printable(manner.help) + "\n" : text;
}

std::string render_trace(std::string_view speaker, std::string_view text) {
  return "mpi-check: trace: " + printable(speaker) + ": " + printable(text) + "\n";
}

}  // namespace mpicheck
