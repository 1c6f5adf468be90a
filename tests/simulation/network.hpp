// The hub in its shell, and the connections between it and the nodes.
#pragma once

#include "pmishim/rules/hub/hub.hpp"
#include "pmishim/rules/node/node.hpp"
#include "tests/simulation/oracle.hpp"

namespace mpicheck::simulation {

// One direction of a connection: it keeps the order, and once severed loses all that is in it.
struct Pipe {
  Time last_arrival = 0;
  bool severed = false;
};
void send_through(Truth& truth, const std::shared_ptr<Pipe>& pipe, Actor reader, Clock::Event read);

class Network : rules::Hub::Port {
 public:
  // Runs a callback in a node's agent, unless that has gone.
  using InAgent = std::function<void(int node, const std::function<void(rules::Node&)>&)>;

  Network(Truth& truth, Oracle& oracle, InAgent in_agent);

  // For a node.
  void dial(int node);
  void send_up(int node, const exchange::Frame& frame);
  void hang_up(int node);
  void vanish(int node);
  void excuse(int node, Presence presence);

  void finish();

 private:
  struct Connection {
    int node = 0;
    std::shared_ptr<Pipe> up = std::make_shared<Pipe>();
    std::shared_ptr<Pipe> down = std::make_shared<Pipe>();
  };
  using Line = std::shared_ptr<Connection>;

  const Outage* outage_at(int node) const;
  Hello hello_from(int node, Presence presence) const;
  void connect(int node);
  void greet(const Line& line, const Hello& hello);
  void sever(int node, Time until_noticed);
  void node_loses(const Line& line, rules::Dialer::Break how);
  void hub_loses(const Line& line, rules::NodeRecord::Contact how);
  void note_cut(int node);
  void start_hub();
  void tick();
  void kill_hub();

  void transmit(int node, const exchange::Frame& frame) override;
  void say(const Message& message) override { oracle_.hear(message); }
  void trace(const std::string& text) override { truth_.log("hub", text); }
  void set_exit_code(int /*code*/) override {}
  void kill_step(Reason reason) override { oracle_.step_is_killed(reason); }

  Truth& truth_;
  Oracle& oracle_;
  InAgent in_agent_;
  std::optional<rules::Hub> hub_;
  std::vector<Line> at_node_, at_hub_;  // what each end takes for its connection
};

}  // namespace mpicheck::simulation
