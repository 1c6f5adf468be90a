// The processes of a node that use the bridge: how far each has come, and what they wait for.
// A task may run one MPI program after another, so a process is not a rank.
#pragma once

#include <array>
#include <map>
#include <set>

#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules {

using ProcessId = uint64_t;

class Sessions {
 public:
  enum class Entry {
    Admitted,
    Second,  // the task's first process is in a world already
    Clash,   // the task's first process is still starting too
  };

  explicit Sessions(const std::vector<int>& ranks);

  // A preload may call PMI in every process of a script, so a call alone counts for little.
  void call(ProcessId id, Protocol protocol, int rank);
  // Whether another process of its task is inside MPI, and past its start.
  bool is_second(ProcessId id) const;
  // From its first collective call until it finalizes, a process is inside MPI.
  Entry join(ProcessId id);
  void finalize(ProcessId id);
  void await_neighbour(ProcessId id, bool waiting);
  // Its rank, if it was inside MPI.
  std::optional<int> hang_up(ProcessId id);
  void end_task(int rank);

  // True if that completes the node's part in a fence of the wire protocols.
  bool arrive(ProcessId id);
  void enter_fence(const exchange::Group& group);
  void leave_fence(const exchange::Group& group);

  int rank_of(ProcessId id) const { return processes_.at(id).rank; }
  bool knows(ProcessId id) const { return processes_.count(id) > 0; }
  bool is_local(int rank) const { return ranks_.count(rank) > 0; }
  bool has_gone(int number) const;
  bool any_process() const { return !processes_.empty(); }
  exchange::Round round() const { return round_; }
  exchange::Round since(ProcessId id) const;
  // The protocol of the fence of the world that this node has entered.
  std::optional<Protocol> entered() const { return entered_; }

  // libpmix takes a client that hangs up out of every open fence, even one of a later program.
  bool earlier_pmix_program_remains() const;

  std::optional<exchange::Wait> wait() const;
  exchange::Departure departure(int number) const;

 private:
  struct Process {
    Protocol protocol;
    int rank;
    std::optional<exchange::Round> since;  // once it has joined
    bool inside = false;
    bool in_fence = false;
    bool awaits_neighbour = false;
  };
  enum class Exit { None, Finalized, FinalizedWithoutFence, Unfinalized };
  struct Rank {
    std::array<std::optional<ProcessId>, 2> inside;  // for each protocol
    Exit last_exit = Exit::None;
    bool in_fence = false;
    bool ended = false;
  };

  void leave(Process& process, Exit exit);
  bool is_blocked(const Process& process) const;
  void describe_neighbours(exchange::Wait& wait) const;

  std::map<int, Rank> ranks_;
  std::map<ProcessId, Process> processes_;
  exchange::Round round_ = 0;
  size_t arrived_ = 0;
  std::optional<Protocol> entered_;
  std::set<exchange::Group> partial_fences_;
};

}  // namespace mpicheck::rules
