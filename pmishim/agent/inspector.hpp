// Runs the check for each task, reading each distinct program only once. It may block for as long
// as the file system does, so it belongs on the worker's thread.
#pragma once

#include <list>
#include <map>

#include "check/plan.hpp"
#include "launch/conversation.hpp"

namespace mpicheck::agent {

struct Inspection {
  Plan plan;
  std::string summary;  // for the trace
  // The step's line for syslog in each outcome, if the site wants one and there is a finding.
  std::string log_on_slurm, log_on_bridge;
};

class Inspector {
 public:
  explicit Inspector(Step step) : step_(std::move(step)) {}

  Inspection inspect(const launch::Ask& ask);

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
  std::map<Words, launch::Passage> passages_;  // by command
};

}  // namespace mpicheck::agent
