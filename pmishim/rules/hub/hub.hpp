// The life of a step's hub, without I/O: events are method calls, and actions go to the Port.
//
//   Serving ─▶ Refusing ─▶ Ended     the nodes turn their tasks away; Slurm kills what is left
//           ─────────────▶ Ended     Slurm kills the step
#pragma once

#include "pmishim/rules/family/family.hpp"
#include "pmishim/rules/hub/ballot.hpp"
#include "pmishim/rules/hub/watch.hpp"

namespace mpicheck::rules {

class Hub {
 public:
  class Port {
   public:
    virtual ~Port() = default;
    virtual void transmit(int node, const exchange::Frame& frame) = 0;
    virtual void say(const Message& message) = 0;
    virtual void trace(const std::string& text) = 0;
    virtual void set_exit_code(int code) = 0;
    virtual void kill_step(Reason reason) = 0;
  };

  Hub(Port& port, int nodes, int tasks);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;

  uint64_t link_position(int node) const { return census_.nodes.at(node).link.position(); }
  void greet(const Hello& hello);
  void receive(int node, std::string_view frame);
  // `how` is Closed if the node's end did it in good order, and else Broken.
  void lose(int node, NodeRecord::Contact how);
  void tick();
  // The step is over: says what is still to be said.
  void finish();

  const Census& census() const { return census_; }
  Family& family() { return family_; }

 private:
  enum class Phase { Serving, Refusing, Ended };
  // Under --pty, whether the step is one world or a shell in its first task.
  enum class Terminal { Undecided, World, Shell };

  void handle(int /*node*/, const exchange::Ack& /*ack*/) {}
  void handle(int node, exchange::Join join);
  void handle(int node, exchange::Vote vote);
  void handle(int node, exchange::Seat seat);
  void handle(int node, const exchange::Findings& findings) { voice_.hear(node, findings); }
  void handle(int node, const exchange::Notice& notice);
  void handle(int node, const exchange::Called& called);
  void handle(int node, exchange::Contribution contribution);
  void handle(int node, const exchange::Feed& feed) { collectives_.set_feed(node, feed); }
  void handle(int node, const exchange::Status& status) { obey(watch_.hear(node, status)); }
  void handle(int node, const exchange::Departure& departure);
  void handle(int node, const exchange::Abort& abort);
  void handle(int node, const exchange::Clash& clash);
  void handle(int node, const exchange::Bye& bye);
  void handle(int node, const exchange::Request& request) { family_.ask({0, node}, request); }
  void handle(int node, exchange::Reply reply) { family_.answer({0, node}, std::move(reply)); }
  void handle(int node, const exchange::Mishap& mishap);
  // These two are for the hub of the family's first step alone.
  void handle(int /*node*/, const exchange::Enrolment& /*enrolment*/) {}
  void handle(int /*node*/, const exchange::Begun& /*begun*/) {}

  void count_votes();
  void open_world();
  void notice_shell();
  void become_shell();
  void obey(const Watch::Verdict& verdict);
  void say_once(const Message& message);
  void speak();
  void say_unchecked();
  void end(const Ending& ending);
  void kill_what_is_left();
  void trace(const std::string& text);

  Port& port_;
  Phase phase_ = Phase::Serving;
  Terminal terminal_ = Terminal::Undecided;
  Census census_;
  Ballot ballot_;
  Voice voice_;
  Collectives collectives_{census_};
  Departures departures_;
  Watch watch_{census_, collectives_, departures_};
  Family family_{census_};

  exchange::Choice announced_ = exchange::Choice::Open;
  int seated_ = 0;
  bool joined_ = false;
  bool said_second_process_ = false;
  std::optional<int> without_agent_;  // the first such node, until that has been said
  std::map<int, delay::Ticks> closed_for_;
  delay::Ticks refusing_for_ = 0;
};

}  // namespace mpicheck::rules
