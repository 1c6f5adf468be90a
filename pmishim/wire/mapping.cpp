#include "pmishim/wire/mapping.hpp"

#include <unordered_map>

namespace mpicheck::wire {
namespace {

// MPICH up to 4.0 reads a reply into 1024 bytes.
constexpr size_t longest_mapping = 960;

// MPICH takes the nodes to be numbered in the order of their first ranks.
std::vector<int> renumbered(const std::vector<int>& node_of_rank) {
  std::unordered_map<int, int> numbers;
  std::vector<int> nodes;
  nodes.reserve(node_of_rank.size());
  for (const int node : node_of_rank) {
    nodes.push_back(numbers.emplace(node, numbers.size()).first->second);
  }
  return nodes;
}

// The length of the shortest prefix that gives the whole when repeated.
size_t period(const std::vector<int>& nodes) {
  std::vector<size_t> border(nodes.size());
  for (size_t index = 1, length = 0; index < nodes.size(); ++index) {
    while (length > 0 && nodes[index] != nodes[length]) length = border[length - 1];
    if (nodes[index] == nodes[length]) ++length;
    border[index] = length;
  }
  return nodes.size() - border.back();
}

std::string blocks_of(const std::vector<int>& nodes, size_t count) {
  const auto run_at = [&](size_t start) {
    size_t end = start;
    while (end < count && nodes[end] == nodes[start]) ++end;
    return end - start;
  };
  std::string text = "(vector";
  for (size_t rank = 0; rank < count;) {
    const int first = nodes[rank];
    const size_t each = run_at(rank);
    int span = 0;
    for (; rank < count && nodes[rank] == first + span && run_at(rank) == each; ++span) {
      rank += each;
    }
    text += ",(" + std::to_string(first) + "," + std::to_string(span) + "," + std::to_string(each) +
            ")";
    if (text.size() >= longest_mapping) return "";
  }
  return text + ")";
}

}  // namespace

std::string format_mapping(const std::vector<int>& node_of_rank) {
  const std::vector<int> nodes = renumbered(node_of_rank);
  const std::string whole = blocks_of(nodes, nodes.size());
  return whole.empty() ? blocks_of(nodes, period(nodes)) : whole;
}

}  // namespace mpicheck::wire
