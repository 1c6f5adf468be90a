// The tasks of this node, and the connections of their launchers.
#pragma once

#include "check/plan.hpp"
#include "launch/conversation.hpp"
#include "pmishim/agent/io/channel.hpp"

namespace mpicheck::agent {

struct Rank {
  enum class State {
    Absent,  // its launcher has not called yet
    Asking,
    Running,  // under its launcher's supervision
    Ended,    // its launcher waits to be released
    Gone,
  };
  // From init to finalize. A script may run one MPI program after another.
  struct Sessions {
    uint32_t begun = 0;
    bool open = false;

    void begin() { begun += std::exchange(open, true) ? 0 : 1; }
    uint32_t done() const { return begun - (open ? 1 : 0); }
  };

  int number = 0;
  State state = State::Absent;
  Channel* link = nullptr;
  Fd pmi_socket;
  int app = 0;
  Plan plan;
  int wait_status = 0;
  bool in_fence = false;
  Sessions wire, pmix;
};

class Ranks {
 public:
  Ranks(Loop& loop, Fd listener, Fd ledger);

  std::function<void(Rank&, const launch::Ask&)> on_ask;
  std::function<void(Rank&)> on_end;  // of its program, or of a task that never asked
  Callback on_change;

  // Both are known from the first Ask on.
  const std::optional<Step>& step() const { return step_; }
  std::vector<Rank>& all() { return ranks_; }

  Rank* find(int number);
  size_t count(Rank::State state) const;
  bool any_linked() const;

  static void reply(Rank& rank, const launch::Reply& reply);
  // Prints through a launcher. False if none is there.
  bool say(const std::string& text);

 private:
  void admit(Fd socket);
  void ask(Channel& channel, const launch::Ask& ask, Rank*& rank);
  void end(Rank& rank, int wait_status);
  void read_ledger();

  Loop& loop_;
  Listener listener_;
  Fd ledger_;
  Event ledger_timer_;
  std::list<Channel> channels_;
  std::optional<Step> step_;
  std::vector<Rank> ranks_;
};

}  // namespace mpicheck::agent
