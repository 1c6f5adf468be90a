// One node's TCP links to its parent and children.
#pragma once

#include <map>

#include "pmishim/agent/io/channel.hpp"
#include "pmishim/exchange/messages.hpp"

namespace mpicheck::agent {

class Mesh {
 public:
  Mesh(Loop& loop, exchange::Shape shape, int node, Duration patience);

  std::function<void(int neighbour, exchange::Message&)> on_message;
  std::function<void(int neighbour, int error)> on_lost;  // without a Bye
  Callback on_link_closed;

  // `listener` is empty for a leaf, and `contact` for the root.
  void join(Fd listener, std::string address, std::string secret, const std::string& contact);
  void stop_listening();

  // Messages wait for a link that is still to come. False if the neighbour has gone.
  bool send(int neighbour, const exchange::Message& message);
  void send_to_all(const exchange::Message& message, int except);

  // Says Bye on every link. Each neighbour then closes its end, so that nothing sent is lost.
  void leave();

  int parent() const { return node_ == 0 ? -1 : shape_.parent(node_); }
  bool is_linked(int neighbour) const;
  bool has_children() const;  // linked or still to come
  bool has_links() const;
  std::vector<int> absent_children() const;

 private:
  struct Neighbour {
    Channel* link = nullptr;
    bool gone = false;
    std::string address;
    std::vector<SharedBytes> waiting;
  };

  Channel& add_channel(Fd socket);
  void call(int node, const std::string& address);
  void admit(Fd socket);
  void greeted(Channel& channel, const exchange::Hello& hello);
  void pass_on_callers();
  void attach(int node, Channel& channel);
  void detach(int node);
  void send(Neighbour& neighbour, const SharedBytes& bytes);
  void throttle();

  Loop& loop_;
  exchange::Shape shape_;
  int node_;
  Duration patience_;
  std::string address_, secret_;
  std::optional<Listener> listener_;
  std::list<Channel> channels_;
  std::deque<Channel*> unproven_;
  std::multimap<int, Channel*> callers_;  // deeper nodes, by the child whose address they await
  std::map<int, Neighbour> neighbours_;
  bool leaving_ = false;
};

}  // namespace mpicheck::agent
