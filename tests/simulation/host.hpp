// One node: the real rules::Node, driven as the agent drives it, and the tasks that it serves.
#pragma once

#include <deque>

#include "tests/simulation/network.hpp"

namespace mpicheck::simulation {

class Host : rules::Node::Port {
 public:
  Host(Truth& truth, Oracle& oracle, Network& network, std::deque<Host>& all, int number);

  void in_agent(const std::function<void(rules::Node&)>& callback);

 private:
  struct Process {
    rules::ProcessId id = 0;
    bool held = false;  // until there is a world for it
  };
  struct Fence {
    size_t move = 0;
    std::string data;
  };

  // host.cpp: the agent's life, and the feed.
  void launch(int rank);
  void start_agent();
  void ask(int rank);
  void tick();
  void meet_fate();
  void end_agent(NodeTruth::Agent how);
  void adopt(Host& child);
  void break_feed();
  void end_task(int rank, int wait_status);
  void tell_status(int rank, int wait_status);

  // programs.cpp: the ranks, and what the wire service and libpmix make of their calls.
  void run(int rank, exchange::Choice server);
  void compute(int rank);
  void finish_move(int rank);
  void make_move(int rank);
  bool have_mishap(int rank);
  void start_twin(int rank);
  void init(int rank);
  void admit_held();
  void fence(int rank);
  void gather_pmix(size_t move);
  void contribute(Protocol protocol, size_t move);
  void request(int rank);
  void end_process(int rank);
  void fail_calls();

  void dial() override { network_.dial(number_); }
  void transmit(const exchange::Frame& frame) override { network_.send_up(number_, frame); }
  void start_task(size_t task, exchange::Choice server, const Messages& to_say) override;
  void refuse_task(size_t task, int exit_code) override;
  exchange::FeedAddress offer_to_feed() override;
  void follow(const exchange::FeedAddress& parent) override;
  void forward(const exchange::Piece& piece) override;
  void open_world() override;
  void deliver(const exchange::Group& group, std::string_view bytes) override;
  void release(const exchange::Group& group) override;
  void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) override;
  void named_to_log() override {}
  void program_called() override {}
  void step_stopped(Reason /*reason*/, int /*exit_code*/) override {}
  void trace(const std::string& text) override { log(text); }
  void say(const Message& message) override { oracle_.hear(message); }
  void kill_step(Reason reason) override;
  void leave() override { end_agent(NodeTruth::Agent::Left); }

  void log(const std::string& text) const { truth_.log(node_name(number_), text); }
  size_t task_of(int rank) const {
    return std::find(ranks_.begin(), ranks_.end(), rank) - ranks_.begin();
  }
  bool agent_runs() const { return self_.agent == NodeTruth::Agent::Runs; }

  Truth& truth_;
  const Scenario& plan_;
  Oracle& oracle_;
  Network& network_;
  std::deque<Host>& all_;
  const int number_;
  NodeTruth& self_;
  const std::vector<int>& ranks_;

  std::optional<rules::Node> node_;
  bool ticking_ = false;
  std::map<int, int> ledger_;  // each rank's wait status
  std::map<int, Process> processes_;
  rules::ProcessId last_process_ = 0;
  std::map<exchange::Group, Fence> fences_;
  std::vector<Host*> callers_, children_;
  std::shared_ptr<Pipe> from_parent_ = std::make_shared<Pipe>();
};

}  // namespace mpicheck::simulation
