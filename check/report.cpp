#include "check/report.hpp"

#include <fmt/format.h>

namespace mpicheck {

std::string name_of(Severity severity) {
  constexpr std::array names = {"info", "warning", "error"};
  return names.at(static_cast<size_t>(severity));
}

std::string painted(std::string_view text, Severity severity, bool colour) {
  constexpr std::array codes = {32, 33, 31};
  if (!colour) return std::string(text);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", codes.at(static_cast<size_t>(severity)), text);
}

std::string describe(const Finding& finding, bool colour) {
  std::string text = fmt::format("mpi-check: {}: {}. [{}]\n",
                                 painted(name_of(finding.severity), finding.severity, colour),
                                 printable(finding.message), finding.id);
  for (const std::string& line : finding.evidence) text += "  " + printable(line) + "\n";
  if (!finding.remedy.empty()) text += "  " + printable(finding.remedy) + "\n";
  return text;
}

std::string describe_repair(const Finding& finding, const std::string& action) {
  return fmt::format("mpi-check: {}; {}. [{}]\n", printable(finding.message), printable(action),
                     finding.id);
}

std::string describe_edits(const Edits& edits) {
  if (edits.front().kind == Edit::Kind::Unset && edits.back().kind == Edit::Kind::Unset) {
    return edits.size() == 1 ? "unsetting it" : "unsetting them";
  }
  Words actions;
  for (const Edit& edit : edits) {
    if (edit.kind == Edit::Kind::Set) {
      actions.push_back(fmt::format("setting {}={}", edit.name, edit.value));
    } else if (edit.kind == Edit::Kind::Unset) {
      actions.push_back("unsetting " + edit.name);
    } else {
      actions.push_back(fmt::format("adding {} to {}", edit.value, edit.name));
    }
  }
  return join(actions, ", ");
}

}  // namespace mpicheck
