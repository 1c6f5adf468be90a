#include "pmishim/rules/hub/hub.hpp"

#include <csignal>

#include "pmishim/exchange/shape.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {
namespace {

using namespace exchange;
using Contact = NodeRecord::Contact;

}  // namespace

Hub::Hub(Port& port, int nodes, int tasks) : port_(port), ballot_(nodes) {
  census_.nodes.resize(nodes);
  census_.tasks = tasks;
}

void Hub::trace(const std::string& text) {
  if (census_.join.settings.trace) port_.trace(text);
}

void Hub::greet(const Hello& hello) {
  const int node = hello.node;
  NodeRecord& record = census_.nodes.at(node);
  record.name = hello.name;
  if (hello.presence != Presence::Serving) return handle(node, Bye{hello.presence, hello.cause});
  trace("node " + record.name + (record.contact == Contact::Never ? " calls" : " calls again"));
  record.link.expect_from(hello.position);
  record.link.connect([this, node](const Frame& frame) { port_.transmit(node, frame); });
  record.contact = Contact::Linked;
  if (record.presence == Presence::AgentDied) record.presence = Presence::Serving;
  closed_for_.erase(node);
}

void Hub::receive(int node, std::string_view frame) {
  auto message = census_.nodes[node].link.receive<Up>(frame);
  if (!message) return;
  std::visit([&](auto& content) { this->handle(node, std::move(content)); }, *message);
}

void Hub::lose(int node, Contact how) {
  NodeRecord& record = census_.nodes[node];
  record.link.disconnect();
  record.contact = how;
  if (record.is_out()) return;
  trace("the link to node " + record.name + (how == Contact::Closed ? " is closed" : " is broken"));
  if (how == Contact::Closed) closed_for_[node] = 0;
}

void Hub::handle(int /*node*/, Join join) {
  if (!std::exchange(joined_, true)) census_.join = std::move(join);
}

void Hub::handle(int node, Vote vote) {
  ballot_.cast(node, std::move(vote));
  count_votes();
}

void Hub::handle(int node, const Bye& bye) {
  NodeRecord& record = census_.nodes[node];
  if (record.is_out() && record.presence != Presence::AgentDied) return;
  record.presence = bye.presence;
  record.cause = bye.cause;
  if (bye.presence == Presence::NoAgent && !without_agent_) without_agent_ = node;
  if (node == 0) voice_.first_task_is_silent();
  family_.leave({0, node});
  ballot_.close(node, bye.presence);
  count_votes();
}

void Hub::count_votes() {
  if (phase_ != Phase::Serving) return;
  if (const auto refusal = ballot_.refusal(census_)) return end(*refusal);
  if (std::exchange(announced_, ballot_.decision()) == ballot_.decision()) return;
  trace(announced_ == Choice::Bridge ? "the step uses the bridge" : "the step uses Slurm's server");
  census_.send_to_all(Decision{announced_});
}

void Hub::handle(int node, Seat seat) {
  census_.may_be_shell |= seat.may_be_shell;
  seated_ += std::exchange(census_.nodes[node].seat, std::move(seat)) ? 0 : 1;
  open_world();
}

void Hub::handle(int /*node*/, const Called& /*called*/) {
  if (terminal_ == Terminal::Undecided) terminal_ = Terminal::World;
  open_world();
}

void Hub::open_world() {
  notice_shell();
  const bool held = census_.may_be_shell && terminal_ != Terminal::World;
  if (census_.roster || seated_ < census_.size() || held) return;
  std::vector<Seat> seats;
  for (const NodeRecord& node : census_.nodes) seats.push_back(node.seat.value_or(Seat{}));
  const Seating seating = Seating::of(seats, census_.join.node_list);
  census_.roster = Roster::from(seating, census_.tasks);
  trace("all nodes are seated");
  const Shape shape{census_.size(), census_.join.settings.fanout};
  for (int node = 0; node < shape.nodes; ++node) {
    const auto parent = shape.parent(node);
    if (parent && seats[*parent].feed.port != 0) census_.send(node, Follow{seats[*parent].feed});
  }
  census_.send_to_all(seating);
}

void Hub::handle(int node, const Departure& departure) {
  departures_.add(node, departure);
  if (departure.of != Departure::Of::Process && departure.absent_from != UINT32_MAX) {
    family_.end_task(departure.rank);
  }
  if (departure.rank == 0) voice_.first_task_is_silent();
  open_world();
}

void Hub::notice_shell() {
  const bool only_first_runs =
      departures_.tasks_ended() + 1 == static_cast<size_t>(census_.tasks) &&
      departures_.find(0) == nullptr;
  if (census_.may_be_shell && terminal_ == Terminal::Undecided && only_first_runs) become_shell();
}

void Hub::become_shell() {
  terminal_ = Terminal::Shell;
  trace("only the task with the terminal runs");
  census_.send_to_all(Alone{});
}

void Hub::handle(int node, Contribution contribution) {
  collectives_.contribute(node, std::move(contribution));
}

void Hub::handle(int /*node*/, const Mishap& mishap) {
  end({Reason::Abort, mishap.exit_code, {mishap.message}});
}

void Hub::handle(int /*node*/, const Notice& notice) {
  // A program that starts a second one does so in every rank.
  const bool is_second = notice.message.kind == Kind::SecondProcess;
  if (!is_second || !std::exchange(said_second_process_, true)) say_once(notice.message);
}

void Hub::handle(int node, const Abort& abort) {
  end({Reason::Abort, exit_code_for(abort), {wording::aborted(abort, census_.nodes[node].name)}});
}

void Hub::handle(int node, const Clash& clash) {
  end({Reason::Hopeless, 1, {wording::clash(clash.rank, census_.nodes[node].name)}});
}

void Hub::obey(const Watch::Verdict& verdict) {
  if (verdict.notice) say_once(*verdict.notice);
  if (!verdict.ending) return;
  if (!census_.may_be_shell || terminal_ == Terminal::World) return end(*verdict.ending);
  // Only the first task has called PMI. It may be a shell, which must outlive the other nodes.
  const bool waits_in_vain = verdict.ending->reason == Reason::Hopeless;
  if (terminal_ == Terminal::Undecided && waits_in_vain) become_shell();
}

void Hub::say_once(const Message& message) {
  if (phase_ == Phase::Serving && voice_.is_news(message)) port_.say(message);
}

void Hub::speak() {
  const Voice::Speech speech = voice_.speak(census_);
  for (const Message& message : speech.messages) port_.say(message);
  if (speech.logger) census_.send(*speech.logger, Log{});
}

void Hub::say_unchecked() {
  if (const auto node = std::exchange(without_agent_, std::nullopt)) {
    say_once(wording::node_without_agent(census_.nodes[*node].name, census_.nodes[*node].cause));
  }
}

void Hub::tick() {
  family_.tick();
  // Without the plugin, Slurm kills an agent as soon as its node's last task has ended.
  const Presence silent_end =
      census_.join.reach == Reach::Meeting ? Presence::TasksEnded : Presence::AgentDied;
  for (auto& [node, ticks] : closed_for_) {
    if (++ticks == delay::grace) handle(node, Bye{silent_end, ""});
  }
  if (phase_ == Phase::Refusing && ++refusing_for_ >= delay::grace) kill_what_is_left();
  if (phase_ != Phase::Serving) return;
  ballot_.tick();
  voice_.tick();
  count_votes();
  if (phase_ != Phase::Serving || ballot_.first_refuser()) return;
  if (voice_.is_due()) speak();
  // Where other nodes bridge, it is told as the cause of the end, if it comes to that.
  const auto is_out = [](const NodeRecord& node) { return node.is_out(); };
  if (without_agent_ && std::all_of(census_.nodes.begin(), census_.nodes.end(), is_out)) {
    say_unchecked();
  }
  obey(watch_.tick());
}

void Hub::finish() {
  if (phase_ != Phase::Serving) return;
  speak();
  say_unchecked();
  // Slurm judges a step by its tasks alone.
  if (!family_.any_run() || !departures_.all_ended_well(census_.tasks)) return;
  port_.say(wording::children_cut_short());
  port_.set_exit_code(128 + SIGKILL);
}

void Hub::end(const Ending& ending) {
  if (phase_ != Phase::Serving) return;
  if (ending.reason != Reason::Refusal) speak();
  for (const Message& message : ending.messages) port_.say(message);
  port_.set_exit_code(ending.exit_code);
  if (ending.reason == Reason::Refusal) census_.send(ballot_.first_refuser().value_or(0), Log{});
  census_.send_to_all(Stop{ending.exit_code, ending.reason});
  family_.stop_all();
  phase_ = ending.reason == Reason::Refusal ? Phase::Refusing : Phase::Ended;
  if (phase_ == Phase::Ended) return port_.kill_step(ending.reason);
  if (ballot_.any_started()) kill_what_is_left();
}

void Hub::kill_what_is_left() {
  phase_ = Phase::Ended;
  const auto has_tasks = [](const NodeRecord& node) {
    return node.presence != Presence::TasksEnded && node.presence != Presence::NeverStarted;
  };
  if (any(census_.nodes, has_tasks)) port_.kill_step(Reason::Refusal);
}

}  // namespace mpicheck::rules
