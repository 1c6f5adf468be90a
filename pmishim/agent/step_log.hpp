// What the agent knows of the step's line in the site's log.
#pragma once

#include "launch/ledger.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::agent {

class StepLog {
 public:
  // There is no ledger without the plugin.
  explicit StepLog(const Ledger* ledger) : ledger_(ledger) {}

  // Without the plugin nobody sees the step end, so the line is written at once.
  void keep(const Draft& draft, const Ticket& ticket) const {
    if (ledger_) return ledger_->keep(draft);
    if (ticket.speaks) write_to_log(draft.line);
  }

  // For a program that may never start.
  void keep_for_call(Draft draft) {
    if (draft.knows > on_call_.knows) on_call_ = std::move(draft);
  }
  void program_called() {
    if (ledger_) ledger_->keep(std::exchange(on_call_, {}));
  }

  void named() const {
    if (ledger_) ledger_->logbook().name();
  }
  void step_stopped(Reason reason, int exit_code) const {
    if (ledger_) ledger_->logbook().step_stopped(reason, exit_code);
  }

 private:
  const Ledger* ledger_;
  Draft on_call_;
};

}  // namespace mpicheck::agent
