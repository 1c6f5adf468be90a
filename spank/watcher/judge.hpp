// Decides whether what the watcher has seen deserves a warning, and gives it.
#pragma once

#include "check/assessment.hpp"
#include "launch/conversation.hpp"
#include "spank/watcher/start.hpp"

namespace mpicheck::watcher {

class Judge {
 public:
  Judge(Brief brief, Environment env, Step step)
      : brief_(std::move(brief)), env_(std::move(env)), step_(std::move(step)) {}

  struct Fault {
    Facts facts;
    Situation situation;
    Assessment assessment;
  };

  std::optional<Fault> fault_in(Image image);
  // A program can end between two looks, so a script that spells one out is read as well.
  std::optional<Fault> fault_in_script();

  // Says nothing that the check has said at the start.
  void report(const Fault& fault, const std::string& evidence);

 private:
  std::optional<Fault> judge(Facts facts, Situation situation) const;
  const Situation& situation();
  bool is_bridged() const { return env_.has(launch::bridged_variable); }

  Brief brief_;
  Environment env_;
  Step step_;
  std::optional<Situation> situation_;
};

}  // namespace mpicheck::watcher
