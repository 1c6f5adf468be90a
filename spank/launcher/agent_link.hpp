// A launcher's call on its node's agent, which the first launcher starts.
#pragma once

#include "check/program/serial.hpp"
#include "launch/conversation.hpp"
#include "launch/ledger.hpp"
#include "launch/step.hpp"
#include "spank/launcher/task.hpp"

namespace mpicheck::launcher {

class AgentLink {
 public:
  // There is no ledger without the plugin, or under warn.
  AgentLink(const Task& task, const Step& step, Ledger* ledger);

  // Nothing if the program is so plainly serial that no agent was started. Throws if the check
  // cannot be made.
  std::optional<launch::Reply> ask();

  Fd take_pmi_socket() { return std::move(pmi_socket_); }

 private:
  bool needs_agent(Look look) const;
  Fd reach_by_ledger();
  Fd reach_by_name();
  Fd start_agent(Fd listener);
  std::optional<launch::Reply> converse(const Fd& agent);

  const Task& task_;
  Ledger* ledger_;
  std::string name_;
  bool started_agent_ = false;
  Fd pmi_socket_;
};

}  // namespace mpicheck::launcher
