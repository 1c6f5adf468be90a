// The step's one voice: each thing is said once, whichever nodes found it.
#pragma once

#include "pmishim/rules/hub/census.hpp"

namespace mpicheck::rules {

// Distinct messages, each with the nodes that sent it.
class Tally {
 public:
  void add(int node, const Messages& messages);
  bool empty() const { return entries_.empty(); }
  int first_node() const { return entries_.front().second.front(); }

  // Each names its nodes, unless all have it.
  Messages with_places(const Census& census) const;

 private:
  std::vector<std::pair<Message, std::vector<int>>> entries_;
};

// The first task says its own findings before its program starts. The others' wait until it is
// known what that was.
class Voice {
 public:
  struct Speech {
    Messages messages;
    std::optional<int> logger;  // the node that writes the step's line in syslog, if none has
  };

  // False if it has been said, or enough has.
  bool is_news(const Message& message);

  void hear(int node, const exchange::Findings& findings);
  void first_task_is_silent() { first_task_spoke_ = true; }
  void tick() { held_for_ += held_.empty() ? 0 : 1; }
  bool is_due() const { return first_task_spoke_ && held_for_ >= delay::short_agreement; }
  Speech speak(const Census& census);

 private:
  Messages said_;
  Tally held_;
  delay::Ticks held_for_ = 0;
  bool first_task_spoke_ = false;
  bool logged_ = false;
};

}  // namespace mpicheck::rules
