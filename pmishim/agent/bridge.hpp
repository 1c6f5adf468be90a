// The servers of a bridged step on one node. Each starts when a rank first needs it.
#pragma once

#include <set>

#include "pmishim/agent/services/pmix_service.hpp"
#include "pmishim/agent/services/wire_service.hpp"

namespace mpicheck::agent {

class Bridge {
 public:
  Bridge(Loop& loop, Team& team, Ranks& ranks, const Settings& settings, std::string folder);

  // Gets ready for the ranks that ask, and starts each as soon as it can.
  void start_ranks(bool step_is_known_to_bridge);
  void rank_ended(const Rank& rank);

 private:
  void start(Rank& rank);
  void receive(const exchange::Letter& letter);

  Watchdog watchdog_;
  Context context_;
  std::string folder_;
  WireService wire_;
  std::optional<PmixService> pmix_;
  std::vector<exchange::Letter> early_pmix_letters_;
  std::set<std::string> notices_;
};

}  // namespace mpicheck::agent
