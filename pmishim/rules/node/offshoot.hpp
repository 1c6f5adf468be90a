// A node of a spawned step, as its family sees it: its link to the first step's hub, and what it
// reports there.
#pragma once

#include <set>

#include "pmishim/exchange/requests.hpp"
#include "pmishim/rules/node/dialer.hpp"
#include "pmishim/rules/node/setup.hpp"

namespace mpicheck::rules {

class Offshoot {
 public:
  class Port {
   public:
    virtual ~Port() = default;
    virtual void dial_family() = 0;
    virtual void transmit_to_family(const exchange::Frame& frame) = 0;
    virtual void hear_family(const exchange::Down& message) = 0;
    virtual void advance() = 0;
    virtual void say(const Message& message) = 0;
  };

  Offshoot(Port& port, const Setup& setup, const Birth& birth);
  void begin();

  void send(const exchange::Up& message) { link_.send(exchange::shared_frame(message)); }
  void ask(exchange::Question question, exchange::Requests::OnAnswer on_answer);

  // The node's ranks.
  void start(int rank);
  void call(int rank, Protocol protocol);
  void abort(const exchange::Abort& abort);
  void depart(const exchange::Departure& departure);

  // The link.
  uint64_t link_position() const { return link_.position(); }
  void connected();
  void welcomed(uint64_t hubs_position);
  void receive(std::string_view frame);
  void disconnected(Dialer::Break how);

  void tick();
  bool is_calling() const { return !dialer_.ever_welcomed(); }
  bool is_linked() const { return dialer_.state() == Dialer::State::Welcomed; }

 private:
  void count_begun(int rank);
  std::string place() const;
  void give_up();

  Port& port_;
  const Setup& setup_;
  const Birth& birth_;
  Dialer dialer_;
  exchange::Link link_;
  exchange::Requests requests_;
  std::set<int> begun_;
  delay::Ticks unlinked_for_ = 0;
  delay::Ticks refused_for_ = 0;
  bool has_given_up_ = false;
};

}  // namespace mpicheck::rules
