// What a step shares with the steps that it spawns: names, data, barriers and room. The hub of the
// first step keeps it, and the nodes of the others call that hub besides their own.
#pragma once

#include <set>

#include "pmishim/rules/family/meetings.hpp"
#include "pmishim/rules/hub/census.hpp"
#include "pmishim/rules/names.hpp"

namespace mpicheck::rules {

// A node of one of the steps. The first step's serial is 0.
struct Address {
  Serial serial = 0;
  int node = 0;
  bool operator<(const Address& other) const {
    return std::tie(serial, node) < std::tie(other.serial, other.node);
  }
};

class Family {
 public:
  explicit Family(Census& census) : census_(census) {}

  // Of any node.
  void ask(Address asker, const exchange::Request& request);
  void answer(Address owner, exchange::Reply reply) { relayed_[owner].close(std::move(reply)); }
  void leave(Address address);

  // Of the first step.
  void end_task(int rank);
  void stop_all();
  bool any_run() const { return !offspring_.empty(); }

  // The links of the other steps' nodes.
  uint64_t link_position(Address address) { return kin_[address].link.position(); }
  void greet(const Hello& hello, exchange::Link::Transmit transmit);
  void receive(Address address, std::string_view frame);
  void lose(Address address, NodeRecord::Contact how);
  void tick();

 private:
  using OnAnswer = exchange::Requests::OnAnswer;
  struct Offspring {
    Address spawner;
    std::vector<int> placed;  // see Placement
    World world = 0;
    std::map<int, int> node_of_rank;
    int nodes = 0;
    int begun = 0;
    int goodbyes = 0;
    std::set<int> gone;  // nodes
    bool is_stopped = false;
  };
  struct Kin {
    exchange::Link link;
    bool is_out = false;
  };

  void send(Address address, const exchange::Down& message);
  void stop(Serial serial);
  std::optional<Address> address_of(const Member& member) const;
  bool is_gone(const Member& member) const;
  void fail_hopeless_meetings();
  void relay(std::optional<Address> owner, int rank, OnAnswer on_answer);
  std::vector<int> load_of(const Allocation& allocation) const;

  void handle(Address asker, const exchange::NameQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::DataQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::SizeQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::KinDataQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::MeetQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::RoomQuestion& question, const OnAnswer& reply);
  void handle(Address asker, const exchange::Burial& burial, const OnAnswer& reply);

  Census& census_;
  Names names_;
  Meetings meetings_;
  std::map<Address, exchange::Requests> relayed_;
  std::set<int> ended_ranks_;  // of the first step
  Serial last_serial_ = 0;
  std::map<Serial, Offspring> offspring_;  // until their sruns have ended
  std::map<World, Serial> serials_;
  std::map<Address, Kin> kin_;
  std::map<Address, delay::Ticks> patience_;  // for the nodes whose links are down
};

}  // namespace mpicheck::rules
