// Decides whether what the watcher has seen deserves a warning, and gives it.
#pragma once

#include "check/log.hpp"
#include "launch/conversation.hpp"
#include "spank/watcher/start.hpp"

namespace mpicheck::watcher {

class Judge {
 public:
  Judge(Brief brief, Environment env, Step step, const Ledger& ledger)
      : brief_(std::move(brief)), env_(std::move(env)), step_(std::move(step)), ledger_(ledger) {}

  struct Fault {
    Facts facts;
    Situation situation;
    Assessment assessment;
  };

  // For the site's log, in case that no agent has looked at the command.
  void draft_command();

  std::optional<Fault> fault_in(Image image);
  // A program can end between two looks, so a script that spells one out is read as well.
  std::optional<Fault> fault_in_script();

  // Says nothing that the check has said at the start.
  void report(const Fault& fault, const std::string& evidence);

 private:
  std::optional<Fault> judge(Facts facts, Situation situation) const;
  const Situation& situation();
  const Facts& command();
  Handling handling() const { return is_bridged() ? Handling::Bridged : Handling::Ran; }
  void draft_program(const Facts& facts, const Situation& seen);
  bool is_bridged() const { return env_.has(launch::bridged_variable); }

  Brief brief_;
  Environment env_;
  Step step_;
  const Ledger& ledger_;
  std::optional<Facts> command_;
  std::optional<Situation> situation_;
};

}  // namespace mpicheck::watcher
