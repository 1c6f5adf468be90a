// A launcher's connection to its node's agent, which the first launcher starts.
#pragma once

#include "base/system.hpp"
#include "launch/conversation.hpp"
#include "launch/step.hpp"
#include "spank/launcher/task.hpp"

namespace mpicheck::launcher {

class AgentLink {
 public:
  AgentLink(const Task& task, const Step& step);

  // The agent's answer, or nothing if the program is so plainly serial that none was started.
  // Exits if the agent refuses the task. Throws if the check cannot be made.
  std::optional<launch::Start> ask();

  // Waits for one reply, printing it if it is a Say. Nothing means that the agent is gone.
  std::optional<launch::Reply> next();
  void send(const launch::Request& request, int passed = -1);

  // Exits after the agent has died in a step that depends on it.
  [[noreturn]] void give_up() const;

  // Exits once the agent has let go, so that nothing of ours outlasts the step's last task.
  [[noreturn]] void exit_with(int code);

  int socket() const { return socket_.get(); }
  Fd take_pmi_fd() { return std::move(pmi_fd_); }

 private:
  bool connect_or_start();
  std::optional<launch::Start> converse();
  void start_agent(const Fd& listener) const;

  const Task& task_;
  const Step& step_;
  std::string name_;
  std::string scratch_folder_;
  bool started_agent_ = false;
  Fd socket_;
  Fd pmi_fd_;
};

}  // namespace mpicheck::launcher
