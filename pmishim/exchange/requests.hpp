// Requests that await their replies. Nodes and the hub keep theirs in the same way.
#pragma once

#include <map>

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::exchange {

class Requests {
 public:
  using OnAnswer = std::function<void(Answer)>;

  // `node` owes the answer; the hub is -1.
  Request open(int node, Question question, OnAnswer on_answer) {
    pending_[++last_id_] = {node, std::move(on_answer)};
    return {last_id_, std::move(question)};
  }

  void close(Reply reply) {
    if (auto entry = pending_.extract(reply.id)) entry.mapped().second(std::move(reply.answer));
  }

  // For a node that will answer no more.
  void fail_all_to(int node) {
    for (auto entry = pending_.begin(); entry != pending_.end();) {
      const auto current = entry++;
      if (current->second.first == node) close({current->first, std::nullopt});
    }
  }

  // Who owes the oldest answer.
  std::optional<int> awaited() const {
    return pending_.empty() ? std::nullopt : std::optional(pending_.begin()->second.first);
  }

 private:
  uint64_t last_id_ = 0;
  std::map<uint64_t, std::pair<int, OnAnswer>> pending_;
};

}  // namespace mpicheck::exchange
