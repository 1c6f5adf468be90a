// Runs the check for each task, reading each distinct program only once.
#pragma once

#include <list>

#include "check/plan.hpp"
#include "launch/conversation.hpp"

namespace mpicheck::agent {

class Inspector {
 public:
  Inspector(const Step& step, const Environment& env);

  Plan plan_for(const launch::Ask& ask);

  // Empty if this node has none.
  const std::string& slurm_libpmi() const { return libpmi_; }

  // With log=syslog, writes the first plan that had something to report, once.
  void log_findings();

 private:
  struct Known {
    std::string folder;
    Words variables;
    Facts facts;
  };
  const Facts& facts_for(const launch::Ask& ask);

  const Step& step_;
  Situation situation_;
  std::string libpmi_;
  std::list<Known> known_;
  std::optional<std::string> log_line_;
};

}  // namespace mpicheck::agent
