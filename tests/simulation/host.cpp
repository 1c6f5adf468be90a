// The life of a node's agent and of its tasks, and the feed between nodes.
#include "tests/simulation/host.hpp"

#include <csignal>

#include "pmishim/exchange/shape.hpp"

namespace mpicheck::simulation {
namespace {

using exchange::Choice;
using rules::Node;
using Is = RankTruth::Is;
using Agent = NodeTruth::Agent;

rules::Setup setup_for(const Scenario& plan, int node, bool trace) {
  rules::Setup setup{{}, plan.reach, plan.mixed, plan.terminal, true};
  for (const NodePlan& other : plan.nodes) {
    setup.step.layout.tasks_per_node.push_back(static_cast<int>(other.ranks.size()));
  }
  setup.step.node = node;
  setup.step.node_name = node_name(node);
  setup.step.local_ranks = plan.nodes[node].ranks;
  setup.join = {plan.settings, "n[0-" + std::to_string(plan.node_count() - 1) + "]",
                plan.keeps_going};
  setup.join.settings.trace = trace;
  return setup;
}

rules::Wish wish_of(const Scenario& plan, int rank) {
  rules::Wish wish{plan.tasks[rank].need};
  const Message refusal{Kind::MissingLibrary, Severity::Error, "refused", {}, "", Action::Refused};
  if (plan.refuses_on_call) wish.on_call = {refusal};
  if (wish.need == Need::Refusal) {
    wish.on_slurm = {refusal};
  } else if (plan.has_findings) {
    wish.on_slurm = wish.on_bridge = {{Kind::NoHome, Severity::Warning, "a finding"}};
  }
  wish.speaks = rank == 0;
  wish.in_sight = !plan.terminal;
  wish.wants_roster = plan.wants_roster;
  return wish;
}

}  // namespace

Host::Host(Truth& truth, Oracle& oracle, Network& network, std::deque<Host>& all, int number)
    : truth_(truth),
      plan_(truth.plan),
      oracle_(oracle),
      network_(network),
      all_(all),
      number_(number),
      self_(truth.nodes[number]),
      ranks_(plan_.nodes[number].ranks) {
  for (const int rank : ranks_) {
    truth.clock.at(plan_.tasks[rank].launch, Actor::Task, [this, rank] { launch(rank); });
    truth.clock.at(plan_.tasks[rank].killed_at, Actor::Task,
                   [this, rank] { end_task(rank, SIGKILL); });
  }
  truth.clock.at(plan_.nodes[number].fate_at, Actor::Task, [this] { meet_fate(); });
  truth.clock.at(plan_.nodes[number].feed_breaks_at, Actor::Nature, [this] { break_feed(); });
}

// As in the agent, a tick follows every event, and more follow only while the node needs them.
void Host::in_agent(const std::function<void(Node&)>& callback) {
  if (!agent_runs() || !node_) return;
  callback(*node_);
  if (std::exchange(ticking_, true)) return;
  truth_.clock.after(simulation::tick, Actor::Agent, [this] { tick(); });
}

void Host::tick() {
  ticking_ = false;
  if (!agent_runs() || !node_) return;
  if (!truth_.clock.is_suspended()) node_->tick();
  if (node_->needs_ticks()) in_agent([](Node& /*node*/) {});
}

void Host::launch(int rank) {
  if (truth_.ranks[rank].is == Is::Ended) return;
  if (plan_.tasks[rank].mishap == Mishap::DiesInProlog) {
    truth_.seen.insert("death in a prolog");
    return end_task(rank, 1 << 8);
  }
  if (self_.agent == Agent::NotYet) start_agent();
  if (!agent_runs()) return run(rank, Choice::Slurm);
  truth_.ranks[rank].is = Is::Asking;
  const Time inspection = truth_.draw.number(1, 20);
  truth_.clock.after(inspection, Actor::Task, [this, rank] { ask(rank); });
}

void Host::start_agent() {
  if (plan_.nodes[number_].fate == Fate::HasNoAgent) {
    self_.agent = Agent::None;
    return network_.excuse(number_, Presence::NoAgent);
  }
  self_.agent = Agent::Runs;
  node_.emplace(static_cast<Port&>(*this), setup_for(plan_, number_, truth_.verbose));
  in_agent([this](Node& node) {
    node.begin();
    for (const auto& [rank, status] : ledger_) node.task_ended(task_of(rank), status);
  });
}

void Host::ask(int rank) {
  if (truth_.ranks[rank].is != Is::Asking) return;
  truth_.ranks[rank].asked_at = truth_.clock.now();
  in_agent([&](Node& node) { node.task_asks(task_of(rank), wish_of(plan_, rank)); });
}

void Host::start_task(size_t task, Choice server, const Messages& to_say) {
  const int rank = ranks_[task];
  require(truth_.ranks[rank].is == Is::Asking, "a task was started that did not ask");
  for (const Message& message : to_say) oracle_.hear(message);
  extend(truth_.first_findings, to_say);
  if (rank == 0) truth_.first_findings_at = truth_.clock.now();
  run(rank, server);
  oracle_.task_starts(rank);
}

void Host::refuse_task(size_t task, int exit_code) {
  oracle_.task_is_refused();
  const int rank = ranks_[task];
  truth_.ranks[rank].is = Is::Computing;
  truth_.clock.after(1, Actor::Task, [this, rank, exit_code] { end_task(rank, exit_code << 8); });
}

void Host::kill_step(Reason reason) {
  truth_.seen.insert("ended by a node");
  oracle_.step_is_killed(reason);
}

// The agent sees the process go at once, and gets its status after the epilog.
void Host::end_task(int rank, int wait_status) {
  RankTruth& it = truth_.ranks[rank];
  if (it.is == Is::Ended) return;
  if (truth_.verbose) log("rank " + std::to_string(rank) + " ends: " + std::to_string(wait_status));
  if (it.has_process) oracle_.waiter_goes();
  it.faulted = it.inside_mpi && (wait_status == SIGKILL || wait_status == SIGSEGV);
  const bool was_watched = std::exchange(it.is, Is::Ended) != Is::Absent;
  ++truth_.ranks_ended;
  truth_.changed = true;
  end_process(rank);
  if (!was_watched) return tell_status(rank, wait_status);
  in_agent([&](Node& node) { node.task_ended(task_of(rank), std::nullopt); });
  truth_.clock.after(truth_.draw.number(0, plan_.epilog), Actor::Agent,
                     [this, rank, wait_status] { tell_status(rank, wait_status); });
}

void Host::tell_status(int rank, int wait_status) {
  ledger_[rank] = wait_status;
  in_agent([&](Node& node) { node.task_ended(task_of(rank), wait_status); });
  if (self_.agent != Agent::NotYet || ledger_.size() < ranks_.size()) return;
  self_.agent = Agent::None;
  network_.excuse(number_, Presence::NeverStarted);
}

void Host::meet_fate() {
  const Fate fate = plan_.nodes[number_].fate;
  if (fate == Fate::Dies) {
    log("dies");
    truth_.seen.insert("dead node");
    oracle_.waiter_goes();
    self_.agent = Agent::Dead;
    network_.vanish(number_);
    for (const Host* child : children_) child->from_parent_->severed = true;
    for (const int rank : ranks_) end_task(rank, SIGTERM);
  } else if (fate == Fate::AgentKilled && agent_runs()) {
    truth_.seen.insert("killed agent");
    end_agent(Agent::Dead);
  } else if (fate == Fate::AgentFails && agent_runs()) {
    truth_.seen.insert("failed agent");
    in_agent([](Node& node) { node.fail("it broke"); });
  }
}

void Host::end_agent(Agent how) {
  log(how == Agent::Left ? "its agent leaves" : "its agent is killed");
  self_.agent = how;
  truth_.changed = true;
  network_.hang_up(number_);
  for (Host* child : children_) {
    send_through(truth_, child->from_parent_, Actor::Agent,
                 [child] { child->in_agent([](Node& node) { node.fed_directly(false); }); });
  }
  truth_.clock.after(0, Actor::Task, [this] { fail_calls(); });
}

// The port stands for the node's number.
exchange::FeedAddress Host::offer_to_feed() {
  const exchange::Shape shape{plan_.node_count(), plan_.settings.fanout};
  return {"", shape.has_children(number_) ? number_ + 1 : 0};
}

void Host::follow(const exchange::FeedAddress& parent) {
  Host& host = all_.at(parent.port - 1);
  send_through(truth_, from_parent_, Actor::Agent, [this, &host] { host.adopt(*this); });
}

// A caller waits in the listener's queue until the parent has the roster.
void Host::adopt(Host& child) {
  in_agent([&](Node& node) {
    if (!node.roster()) return callers_.push_back(&child);
    children_.push_back(&child);
    send_through(truth_, child.from_parent_, Actor::Agent,
                 [&child] { child.in_agent([](Node& other) { other.fed_directly(true); }); });
  });
}

void Host::open_world() {
  for (Host* child : std::exchange(callers_, {})) adopt(*child);
  admit_held();
}

void Host::forward(const exchange::Piece& piece) {
  if (children_.empty()) return;
  const exchange::Frame frame = exchange::shared_frame(piece);
  for (Host* child : children_) {
    send_through(truth_, child->from_parent_, Actor::Agent, [this, child, frame] {
      const auto passed = unframe<exchange::Piece>(*frame);
      truth_.seen.insert(passed.index == 0 ? "piece from a parent" : "later piece from a parent");
      child->in_agent([&](Node& node) { node.receive(passed); });
    });
  }
}

// These links have no probes, so a break may never be noticed.
void Host::break_feed() {
  from_parent_->severed = true;
  if (truth_.draw.chance(50)) return;
  truth_.clock.after(0, Actor::Agent,
                     [this] { in_agent([](Node& node) { node.fed_directly(false); }); });
}

}  // namespace mpicheck::simulation
