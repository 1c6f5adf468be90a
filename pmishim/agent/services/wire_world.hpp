// What the ranks of one world have put, as this node holds it.
#pragma once

#include <map>

#include "pmishim/exchange/messages.hpp"
#include "pmishim/store/table.hpp"

namespace mpicheck::agent {

class WireWorld {
 public:
  // Each program of a script has attributes of its own, under the round in which it began.
  using AttributeKey = std::pair<exchange::Round, std::string>;

  WireWorld(const exchange::Roster& roster, const std::vector<int>& local_ranks,
            const Pairs& preput);

  bool put(std::string_view key, std::string_view value);
  std::string take_unfenced() { return std::exchange(unfenced_, {}); }
  // Adds them to the table, for all to see.
  void reveal(std::string_view records);
  store::Table& table() { return table_; }

  bool put_attribute(const AttributeKey& key, std::string_view value);
  std::optional<std::string_view> attribute(const AttributeKey& key) const;

 private:
  store::Table table_;
  std::string unfenced_;
  std::map<AttributeKey, std::string> attributes_;
  std::map<std::string, std::string> fixed_attributes_;
};

}  // namespace mpicheck::agent
