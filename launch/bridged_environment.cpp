#include "launch/bridged_environment.hpp"

#include "base/record.hpp"

namespace mpicheck {
namespace {

constexpr const char* note_variable = "MPI_CHECK_BRIDGED_EDITS";

struct Change {
  Edit edit;
  Words replaced;  // the value that a Set overwrote, if any
  auto fields() { return std::tie(edit, replaced); }
};

bool extends_list(const Edit& edit) {
  return edit.kind == Edit::Kind::Prepend || edit.kind == Edit::Kind::Append;
}

std::optional<Edit> inverse_of(const Change& change, const Environment& env) {
  const auto& [edit, replaced] = change;
  const auto now = env.find(edit.name);
  if (now == edit.value) {
    return replaced.empty() ? Edit::unset(edit.name) : Edit::set(edit.name, replaced[0]);
  }
  if (!now || !extends_list(edit)) return std::nullopt;
  std::string list = ":" + *now + ":";
  const std::string item = ":" + edit.value + ":";
  const size_t at = edit.kind == Edit::Kind::Prepend ? list.find(item) : list.rfind(item);
  if (at == std::string::npos) return std::nullopt;
  list.replace(at, item.size(), ":");
  return Edit::set(edit.name, list.substr(1, list.size() - 2));
}

}  // namespace

void enter_bridge(Environment& env, const Edits& edits) {
  std::vector<Change> changes;
  for (const Edit& edit : edits) {
    const auto before = env.find(edit.name);
    env.apply({edit});
    const auto after = env.find(edit.name);
    if (!after || after == before) continue;
    changes.push_back({edit, before && after == edit.value ? Words{*before} : Words()});
  }
  if (!changes.empty()) env.set(note_variable, encode_as_text(changes));
}

Edits edits_to_leave_bridge(Environment env) {
  const auto changes = decode_from_text<std::vector<Change>>(env.get(note_variable));
  if (!changes) return {};
  Edits edits = {Edit::unset(note_variable)};
  for (auto change = changes->rbegin(); change != changes->rend(); ++change) {
    if (const auto inverse = inverse_of(*change, env)) {
      env.apply({*inverse});
      edits.push_back(*inverse);
    }
  }
  return edits;
}

}  // namespace mpicheck
