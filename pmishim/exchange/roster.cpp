#include "pmishim/exchange/roster.hpp"

#include <map>
#include <set>

#include "base/record.hpp"

namespace mpicheck::exchange {
namespace {

constexpr size_t most_messages = 8;
constexpr size_t most_names = 4;

void require(bool condition) {
  if (!condition) throw std::runtime_error("the nodes disagree about the step's ranks");
}

// Numbers the programs from 0, in the order of their lines or components.
void number_apps(std::vector<int>& apps) {
  const std::set<int> distinct(apps.begin(), apps.end());
  const std::vector<int> order(distinct.begin(), distinct.end());
  for (int& app : apps) {
    app = static_cast<int>(std::lower_bound(order.begin(), order.end(), app) - order.begin());
  }
}

}  // namespace

Roster Roster::from(std::string_view entries, int node_count, int rank_count) {
  Roster roster;
  roster.nodes.resize(node_count);
  roster.node_of_rank.assign(rank_count, -1);
  roster.appnum_of_rank.assign(rank_count, 0);
  for (Decoder decoder(entries); !decoder.done();) {
    auto entry = decoder.next<NodeEntry>();
    require(entry.node >= 0 && entry.node < node_count && roster.nodes[entry.node].ranks.empty());
    for (size_t index = 0; index < entry.ranks.size(); ++index) {
      const int rank = entry.ranks[index];
      require(rank >= 0 && rank < rank_count && roster.node_of_rank[rank] < 0);
      roster.node_of_rank[rank] = entry.node;
      if (index < entry.apps.size()) roster.appnum_of_rank[rank] = entry.apps[index];
    }
    roster.nodes[entry.node] = std::move(entry);
  }
  require(!has(roster.node_of_rank, -1));
  number_apps(roster.appnum_of_rank);
  std::set<std::string> names;
  for (NodeEntry& entry : roster.nodes) {
    // Two components of a heterogeneous job can share a host, each with an agent of its own.
    if (!names.insert(entry.name).second) entry.name += "-part" + std::to_string(entry.node);
    if (entry.stance > roster.stance) {
      roster.stance = entry.stance;
      roster.exit_code = entry.exit_code;
    }
  }
  return roster;
}

std::string Roster::report() const {
  // By first line: the evidence may differ from node to node.
  std::map<std::string_view, Words> names_by_headline;
  std::vector<std::string_view> messages;
  for (const NodeEntry& entry : nodes) {
    if (stance == Stance::Refuse && entry.stance != Stance::Refuse) continue;
    for (const std::string_view text : entry.reports) {
      Words& names = names_by_headline[text.substr(0, text.find('\n'))];
      if (names.empty() && messages.size() < most_messages) messages.push_back(text);
      names.push_back(printable(entry.name));
    }
  }
  std::string report;
  for (const std::string_view text : messages) {
    Words& names = names_by_headline[text.substr(0, text.find('\n'))];
    report += text;
    if (names.size() == nodes.size() || !contains(text, "\n  ")) continue;
    const size_t more = names.size() - std::min(names.size(), most_names);
    names.resize(names.size() - more);
    report += (names.size() > 1 ? "  On nodes " : "  On node ") + join(names, ", ") +
              (more > 0 ? " and " + std::to_string(more) + " more.\n" : ".\n");
  }
  return report;
}

}  // namespace mpicheck::exchange
