#include "pmishim/rules/hub/collectives.hpp"

namespace mpicheck::rules {
namespace {

using namespace exchange;

// Below this, a second hop costs more than the hub's sending it to everyone.
constexpr size_t largest_inline = 16 << 10;

}  // namespace

bool Collectives::has_arrived(int node, const Group& group) const {
  const auto fence = fences_.find(group);
  return fence != fences_.end() && fence->second.arrived.count(node) > 0;
}

bool Collectives::awaits(int node, const Group& group) const {
  const auto is_there = [&](int rank) {
    return census_.roster && census_.roster->node_of_rank.at(rank) == node;
  };
  return !has_arrived(node, group) && (group.is_world() || any(group.members, is_there));
}

void Collectives::cut_piece(Fence& fence) const {
  const auto index = static_cast<uint32_t>(fence.pieces.size());
  fence.pieces.push_back(shared_frame(Down(Piece{round_, index, std::exchange(fence.rest, {})})));
}

void Collectives::contribute(int node, Contribution contribution) {
  const Group& group = contribution.group;
  Fence& fence = fences_[group];
  if (!census_.roster || fence.arrived.count(node) > 0) throw MalformedRecord();
  fence.parts[node].push_back(std::move(contribution.bytes));
  if (contribution.part == Contribution::Part::Earlier) return;
  fence.arrived.insert(node);
  for (std::string& part : fence.parts[node]) {
    fence.rest += std::exchange(part, {});
    if (group.is_world() && fence.rest.size() >= piece_size) cut_piece(fence);
  }
  fence.parts.erase(node);
  if (group.is_world()) {
    if (fence.arrived.size() < census_.nodes.size()) return;
    return release_world(group, std::move(fences_.extract(group).mapped()));
  }
  const std::vector<int> members = census_.roster->nodes_of(group.members);
  if (fence.arrived.size() < members.size()) return;
  const Frame release = shared_frame(Down(Release{group, 0, std::move(fence.rest)}));
  fences_.erase(group);
  for (const int member : members) census_.send(member, release);
}

void Collectives::release_world(const Group& group, Fence fence) {
  if (fence.rest.size() > largest_inline) cut_piece(fence);
  last_pieces_ = std::move(fence.pieces);
  ++round_;
  const auto count = static_cast<uint32_t>(last_pieces_.size());
  const Frame release = shared_frame(Down(Release{group, count, std::move(fence.rest)}));
  // The first node last: without the plugin, the hub ends with its tasks.
  for (int node = census_.size(); node-- > 0;) {
    if (fed_by_parent_.count(node) == 0) {
      for (const Frame& piece : last_pieces_) census_.send(node, piece);
    }
    census_.send(node, release);
  }
}

void Collectives::set_feed(int node, const Feed& feed) {
  if (feed.direct) {
    fed_by_parent_.insert(node);
  } else if (fed_by_parent_.erase(node) > 0 && feed.round + 1 == round_) {
    for (size_t index = feed.next_piece; index < last_pieces_.size(); ++index) {
      census_.send(node, last_pieces_[index]);
    }
  }
}

}  // namespace mpicheck::rules
