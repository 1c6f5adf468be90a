// Runs the check for each task, reading each distinct program only once. It may block for as long
// as the file system does, so it belongs on the worker's thread.
#pragma once

#include <list>
#include <map>
#include <set>

#include "check/log.hpp"
#include "launch/conversation.hpp"
#include "pmishim/agent/topology/view.hpp"

namespace mpicheck::agent {

struct Inspection {
  Plan plan;
  std::optional<View> view;  // if it can be given the node's topology on the bridge
  std::string summary;       // for the trace
  // For the site's log. Only the first task of each program has any.
  Draft draft_on_slurm, draft_on_bridge, draft_on_call;
};

class Inspector {
 public:
  explicit Inspector(Step step) : step_(std::move(step)) {}

  Inspection inspect(const launch::Ask& ask, pid_t task);

 private:
  struct Known {
    std::string folder;
    Words variables;
    Facts facts;
  };
  const Facts& facts_for(const launch::Ask& ask);
  const launch::Passage& passage_for(const launch::Ask& ask);
  Situation& situation_for(const launch::Ask& ask, const Facts& facts);

  Step step_;
  std::optional<Situation> situation_;
  std::list<Known> known_;
  std::map<Words, launch::Passage> passages_;       // by command
  std::set<std::pair<const Facts*, int>> drafted_;  // with the program's number
};

}  // namespace mpicheck::agent
