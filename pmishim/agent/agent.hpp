// The sockets, processes and clock around rules::Node, which makes all the decisions.
#pragma once

#include <csignal>

#include "pmishim/agent/bridge.hpp"
#include "pmishim/agent/inspector.hpp"
#include "pmishim/agent/links/feed.hpp"
#include "pmishim/agent/spawn/spawner.hpp"
#include "pmishim/agent/step_log.hpp"
#include "pmishim/agent/tasks.hpp"

namespace mpicheck::agent {

class Agent : rules::Node::Port, rules::Node::FamilyPort {
 public:
  // The loop stops when the agent has nothing more to do.
  Agent(io::Loop& loop, Fd listener);

  // Stops libpmix. The rest goes with the process, whose worker may be stuck in a file system.
  void close() { bridge_.reset(); }

 private:
  void ask(size_t task, launch::Ask call);
  void begin(const launch::Ask& ask);
  void spawn(Parent parent, SpawnRequest request);
  void inspected(size_t task, const Ticket& ticket, Inspection inspection);
  void start_on_bridge(size_t task, launch::Start start, const std::optional<View>& view);
  void task_ended(size_t task, std::optional<int> wait_status);
  void tick();
  void broke(const char* what);
  void exit_when_flushed();
  void cancel_step();

  void dial() override { hub_->dial(); }
  void transmit(const exchange::Frame& frame) override { hub_->transmit(frame); }
  void start_task(size_t task, exchange::Choice server, const Messages& to_say) override;
  void refuse_task(size_t task, int exit_code) override;
  exchange::FeedAddress offer_to_feed() override;
  void follow(const exchange::FeedAddress& parent) override { feed_->follow(parent); }
  void forward(const exchange::Piece& piece) override { feed_->forward(piece); }
  void open_world() override;
  void deliver(const exchange::Group& group, std::string_view bytes) override {
    bridge_->deliver(group, bytes);
  }
  void release(const exchange::Group& group) override { bridge_->release(group); }
  void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) override {
    bridge_->fetch_own_data(rank, std::move(on_answer));
  }
  void named_to_log() override { log_->named(); }
  void program_called() override { log_->program_called(); }
  void step_stopped(Reason reason, int exit_code) override {
    log_->step_stopped(reason, exit_code);
  }
  void trace(const std::string& text) override;
  void say(const Message& message) override;
  void kill_step(Reason /*reason*/) override { cancel_step(); }
  void leave() override;

  void dial_family() override { family_->dial(hub_->way_to_family()); }
  void transmit_to_family(const exchange::Frame& frame) override { family_->transmit(frame); }
  void dismiss(Serial serial) override { spawner_->dismiss(serial); }
  bool is_task(rules::ProcessId spawner) override {
    return spawner_->process_of(spawner) == tasks_.process_of(tasks_.step().local_ranks[0]);
  }
  void set_exit_code(int code) override;
  void kill_spawner(rules::ProcessId id) override { kill(spawner_->process_of(id), SIGKILL); }
  void kill_tasks() override { tasks_.kill_all(); }

  io::Loop& loop_;
  io::Worker worker_{loop_};
  Tasks tasks_;
  io::Event ticker_;
  io::Event cancel_;  // a turn of the loop later, when the other nodes have been told
  io::Event exit_;

  // From the first task's call on.
  Ticket ticket_;
  Environment env_;
  Settings settings_;
  Messages bad_settings_;
  std::unique_ptr<Inspector> inspector_;
  std::optional<StepLog> log_;
  std::unique_ptr<rules::Node> node_;
  std::unique_ptr<HubLink> hub_;
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<Uplink> family_;  // of a spawned step
  std::unique_ptr<Context> context_;
  std::unique_ptr<Bridge> bridge_;
  std::unique_ptr<Spawner> spawner_;  // from the first spawn on

  std::map<size_t, Inspection> waiting_;  // tasks that have been inspected and not yet answered
  std::optional<std::chrono::steady_clock::time_point> exit_by_;
  bool failed_ = false;
  bool may_sleep_ = false;  // the last tick found nothing to time
};

}  // namespace mpicheck::agent
