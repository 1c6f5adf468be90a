#include "tests/simulation/network.hpp"

namespace mpicheck::simulation {
namespace {

using Break = rules::Dialer::Break;
using Contact = rules::NodeRecord::Contact;
using exchange::Frame;
using rules::Node;

constexpr Time silent_link = in_time(delay::silent_link);

}  // namespace

void send_through(Truth& truth, const std::shared_ptr<Pipe>& pipe, Actor reader,
                  Clock::Event read) {
  const Time arrival = truth.clock.now() + truth.draw.number(0, truth.plan.latency);
  pipe->last_arrival = std::max(pipe->last_arrival, arrival);
  truth.clock.at(pipe->last_arrival, reader, [&truth, pipe, read = std::move(read)] {
    pipe->severed ? void(truth.seen.insert("lost frame")) : read();
  });
}

Network::Network(Truth& truth, Oracle& oracle, InAgent in_agent)
    : truth_(truth),
      oracle_(oracle),
      in_agent_(std::move(in_agent)),
      at_node_(truth.nodes.size()),
      at_hub_(truth.nodes.size()) {
  const Time idle = in_time(truth.plan.settings.idle_probe());
  for (int node = 0; node < truth.plan.node_count(); ++node) {
    for (const Outage& outage : truth.plan.nodes[node].outages) {
      const Time noticed = outage.kind == Outage::Kind::Reset ? 0 : idle + silent_link;
      truth.clock.at(outage.from, Actor::Nature, [this, node, noticed] { sever(node, noticed); });
    }
  }
  truth.clock.at(truth.plan.hub_dies_at, Actor::Nature, [this] { kill_hub(); });
}

const Outage* Network::outage_at(int node) const {
  for (const Outage& outage : truth_.plan.nodes[node].outages) {
    if (outage.from <= truth_.clock.now() && truth_.clock.now() < outage.until) return &outage;
  }
  return nullptr;
}

Hello Network::hello_from(int node, Presence presence) const {
  return {"", node,    truth_.plan.node_count(), truth_.plan.task_count(), node_name(node),
          0,  presence};
}

void Network::dial(int node) {
  truth_.clock.after(truth_.draw.number(0, truth_.plan.latency), Actor::Agent,
                     [this, node] { connect(node); });
}

void Network::connect(int node) {
  const Outage* outage = outage_at(node);
  if (outage || truth_.hub_is_dead) {
    const bool blocked = outage && outage->kind == Outage::Kind::Blocked;
    truth_.seen.insert(blocked ? "blocked call" : "refused call");
    return truth_.clock.after(blocked ? silent_link : 0, Actor::Agent, [this, node, blocked] {
      in_agent_(node,
                [&](Node& it) { it.disconnected(blocked ? Break::Silence : Break::Refused); });
    });
  }
  in_agent_(node, [&](Node& it) {
    const Line line = at_node_[node] = std::make_shared<Connection>(Connection{node});
    Hello hello = hello_from(node, Presence::Serving);
    hello.position = it.link_position();
    send_through(truth_, line->up, Actor::Hub, [this, line, hello] { greet(line, hello); });
    it.connected();
  });
}

void Network::greet(const Line& line, const Hello& hello) {
  const int node = line->node;
  start_hub();
  at_hub_[node] = line;
  NodeTruth& host = truth_.nodes[node];
  host.last_cut = truth_.clock.awake_since(std::exchange(host.cut_off_since, never));
  host.last_cut_ended = truth_.clock.now();
  if (hello.position > 0) truth_.seen.insert("link made again");
  send_through(truth_, line->down, Actor::Agent, [this, line, at = hub_->link_position(node)] {
    if (at_node_[line->node] == line) in_agent_(line->node, [&](Node& it) { it.welcomed(at); });
  });
  hub_->greet(hello);
}

void Network::send_up(int node, const Frame& frame) {
  const Line& line = at_node_[node];
  require(line != nullptr, "a node sent without a connection");
  send_through(truth_, line->up, Actor::Hub, [this, line, frame] {
    if (at_hub_[line->node] != line) return;
    if (line->node == 0 && !truth_.hub_knows_first_findings) {
      const auto message = unframe<exchange::Up>(*frame);
      const auto* findings = std::get_if<exchange::Findings>(&message);
      truth_.hub_knows_first_findings = findings && findings->of_first_task;
    }
    hub_->receive(line->node, *frame);
  });
}

void Network::transmit(int node, const Frame& frame) {
  const Line& line = at_hub_[node];
  require(line != nullptr, "the hub sent without a connection");
  send_through(truth_, line->down, Actor::Agent, [this, line, frame] {
    if (at_node_[line->node] == line) in_agent_(line->node, [&](Node& it) { it.receive(*frame); });
  });
}

void Network::note_cut(int node) {
  Time& since = truth_.nodes[node].cut_off_since;
  since = std::min(since, truth_.clock.now());
}

// Each end notices by itself: soon if it sends, and else by its probes.
void Network::sever(int node, Time until_noticed) {
  const Line line = at_node_[node];
  if (!line || line->up->severed) return;
  truth_.log(node_name(node), "its link is severed");
  line->up->severed = line->down->severed = true;
  note_cut(node);
  const auto noticed = [&] { return truth_.draw.number(0, until_noticed + truth_.plan.latency); };
  truth_.clock.after(noticed(), Actor::Agent, [this, line] { node_loses(line, Break::Silence); });
  truth_.clock.after(noticed(), Actor::Hub, [this, line] { hub_loses(line, Contact::Broken); });
}

void Network::node_loses(const Line& line, Break how) {
  if (at_node_[line->node] != line) return;
  at_node_[line->node] = nullptr;
  in_agent_(line->node, [how](Node& it) { it.disconnected(how); });
}

void Network::hub_loses(const Line& line, Contact how) {
  if (at_hub_[line->node] != line || !hub_) return;
  at_hub_[line->node] = nullptr;
  hub_->lose(line->node, how);
}

void Network::hang_up(int node) {
  truth_.nodes[node].unheard = true;
  const Line line = at_node_[node];
  if (!line) return;
  send_through(truth_, line->up, Actor::Hub, [this, line] {
    NodeTruth& host = truth_.nodes[line->node];
    host.unheard = host.agent == NodeTruth::Agent::Dead;
    note_cut(line->node);
    hub_loses(line, Contact::Closed);
  });
}

void Network::vanish(int node) {
  truth_.nodes[node].unheard = true;
  sever(node, in_time(truth_.plan.settings.idle_probe()) + silent_link);
}

void Network::excuse(int node, Presence presence) {
  truth_.nodes[node].unheard = outage_at(node) != nullptr;
  if (truth_.nodes[node].unheard) return;
  truth_.seen.insert(presence == Presence::NoAgent ? "no agent" : "never started");
  send_through(truth_, std::make_shared<Pipe>(), Actor::Hub, [this, node, presence] {
    start_hub();
    if (hub_) hub_->greet(hello_from(node, presence));
  });
}

void Network::start_hub() {
  if (hub_ || truth_.hub_is_dead) return;
  hub_.emplace(static_cast<Port&>(*this), truth_.plan.node_count(), truth_.plan.task_count());
  truth_.clock.after(simulation::tick, Actor::Hub, [this] { tick(); });
}

void Network::tick() {
  if (!hub_) return;
  truth_.clock.after(simulation::tick, Actor::Hub, [this] { tick(); });
  hub_->tick();
}

void Network::kill_hub() {
  truth_.log("hub", "dies");
  truth_.seen.insert("dead hub");
  truth_.hub_is_dead = true;
  hub_.reset();
  for (const Line& line : at_node_) {
    if (!line) continue;
    line->up->severed = true;
    send_through(truth_, line->down, Actor::Agent,
                 [this, line] { node_loses(line, Break::Closed); });
  }
}

void Network::finish() {
  if (hub_) hub_->finish();
}

}  // namespace mpicheck::simulation
