#include "pmishim/rules/hub/voice.hpp"

#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {
namespace {
constexpr size_t most_in_a_tally = 8;
constexpr size_t most_said = 32;
}  // namespace

void Tally::add(int node, const Messages& messages) {
  for (const Message& message : messages) {
    const auto known = std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) {
      return says_the_same(entry.first, message);
    });
    if (known != entries_.end()) {
      known->second.push_back(node);
    } else if (entries_.size() < most_in_a_tally) {
      entries_.push_back({message, {node}});
    }
  }
}

Messages Tally::with_places(const Census& census) const {
  Messages messages;
  for (const auto& [message, nodes] : entries_) {
    messages.push_back(message);
    if (nodes.size() >= census.nodes.size()) continue;
    Words names;
    for (const int node : nodes) names.push_back(census.nodes[node].name);
    messages.back().evidence.push_back("On " + wording::nodes_named(names) + ".");
  }
  return messages;
}

bool Voice::is_news(const Message& message) {
  return said_.size() < most_said && add_if_new(said_, message);
}

void Voice::hear(int node, const exchange::Findings& findings) {
  if (!findings.of_first_task) return held_.add(node, findings.messages);
  first_task_spoke_ = true;
  logged_ |= !findings.messages.empty();
  for (const Message& message : findings.messages) is_news(message);
}

Voice::Speech Voice::speak(const Census& census) {
  Speech speech;
  for (const Message& message : held_.with_places(census)) {
    if (is_news(message)) speech.messages.push_back(message);
  }
  if (!speech.messages.empty() && !std::exchange(logged_, true)) speech.logger = held_.first_node();
  held_ = {};
  held_for_ = 0;
  return speech;
}

}  // namespace mpicheck::rules
