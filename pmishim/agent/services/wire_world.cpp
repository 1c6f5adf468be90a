#include "pmishim/agent/services/wire_world.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pmishim/wire/mapping.hpp"

namespace mpicheck::agent {
namespace {
constexpr size_t most_attributes = 1 << 14;
}

WireWorld::WireWorld(const exchange::Roster& roster, const std::vector<int>& local_ranks,
                     const Pairs& preput)
    : fixed_attributes_{{"localRanksCount", std::to_string(local_ranks.size())},
                        {"localRanks", fmt::format("{}", fmt::join(local_ranks, ","))}} {
  const std::string mapping = wire::format_mapping(roster.node_of_rank);
  if (!mapping.empty()) put(wire::mapping_key, mapping);
  for (const auto& [key, value] : preput) put(key, value);
  reveal(take_unfenced());
}

void WireWorld::reveal(std::string_view records) {
  table_.append(records);
  table_.publish();
}

bool WireWorld::put(std::string_view key, std::string_view value) {
  if (unfenced_.size() > exchange::largest_contribution) return false;
  store::append_record(unfenced_, {key, value});
  return true;
}

bool WireWorld::put_attribute(const AttributeKey& key, std::string_view value) {
  if (attributes_.size() >= most_attributes) return false;
  attributes_[key] = value;
  return true;
}

std::optional<std::string_view> WireWorld::attribute(const AttributeKey& key) const {
  if (const auto found = attributes_.find(key); found != attributes_.end()) return found->second;
  const auto fixed = fixed_attributes_.find(key.second);
  if (fixed == fixed_attributes_.end()) return std::nullopt;
  return fixed->second;
}

}  // namespace mpicheck::agent
