// Barriers among some of a world's ranks, in version 1.2 of PMI-1. A node's members go to the hub
// together.
#pragma once

#include "pmishim/agent/services/context.hpp"

namespace mpicheck::agent {

class WireGroups {
 public:
  explicit WireGroups(Context& context) : context_(context) {}

  // Without ranks, the barrier is among those of the node. The first to have come is answered with
  // the records of all, and the rest with none.
  void arrive(std::vector<int> ranks, int tag, std::string_view records,
              exchange::Requests::OnAnswer on_answer) {
    if (ranks.empty()) ranks = context_.step().local_ranks;
    std::vector<Member> members;
    for (const int rank : std::set(ranks.begin(), ranks.end()))
      members.push_back({context_.world(), rank});
    exchange::MeetQuestion question = context_.part_in("barrier " + std::to_string(tag), members);
    const auto entry = open_.try_emplace({tag, members}).first;
    entry->second.records += records;
    entry->second.waiting.push_back(std::move(on_answer));
    if (static_cast<int>(entry->second.waiting.size()) < question.brought) return;
    Open barrier = std::move(open_.extract(entry).mapped());
    question.bytes = std::move(barrier.records);
    context_.node.ask(question, [waiting = std::move(barrier.waiting)](exchange::Answer answer) {
      if (answer) answer = decode<exchange::Meeting>(*answer).bytes;
      for (const auto& one : waiting) one(answer ? std::exchange(answer, "") : answer);
    });
  }

 private:
  struct Open {
    std::string records;
    std::vector<exchange::Requests::OnAnswer> waiting;
  };

  Context& context_;
  std::map<std::pair<int, std::vector<Member>>, Open> open_;
};

}  // namespace mpicheck::agent
