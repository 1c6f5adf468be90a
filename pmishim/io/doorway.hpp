// A port that other hosts call. Only those that open with the step's secret get further.
#pragma once

#include <list>

#include "launch/hub_call.hpp"
#include "pmishim/io/channel.hpp"

namespace mpicheck::io {

class Doorway {
 public:
  // The handler sets the channel's own handlers. What followed the Hello is then offered to them.
  using OnGuest = std::function<void(std::shared_ptr<Channel>, const Hello&)>;

  // Without a listener it takes only what `admit` gives it.
  Doorway(Loop& loop, Fd listener, std::string proof, OnGuest on_guest);
  void listen(Fd listener);
  void admit(Fd socket);

 private:
  using Callers = std::list<std::shared_ptr<Channel>>;
  size_t read_hello(Callers::iterator caller, std::string_view bytes);
  void turn_away(Callers::iterator caller);

  Loop& loop_;
  std::string proof_;
  OnGuest on_guest_;
  Callers unproven_;
  std::optional<Listener> listener_;
};

}  // namespace mpicheck::io
