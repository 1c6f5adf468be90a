// The PMI-1 and PMI-2 server of a node.
#pragma once

#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/services/wire_world.hpp"
#include "pmishim/agent/topology/topology.hpp"

namespace mpicheck::agent {

class WireService {
 public:
  WireService(Context& context, Topology& topology) : context_(context), topology_(topology) {}
  WireService(const WireService&) = delete;
  WireService& operator=(const WireService&) = delete;

  // Throws if the kernel cannot keep other users off the port.
  void open_port();

  // Serves the rank on `socket` or, if that is empty, on the port, and returns the variables that
  // lead it there. Its requests wait for the roster.
  Edits admit(int rank, Fd socket);
  void open_world();

  void deliver(std::string_view records) { world_->table().append(records); }
  void release();

  // Handles what a rank sent just before it ended, such as an abort.
  void drain(int rank);

 private:
  class Connection;
  void connect(Fd socket, int rank);
  // A connection may close while it is visited.
  void for_each_connection(const std::function<void(Connection&)>& visit);

  Context& context_;
  Topology& topology_;
  std::shared_ptr<WireWorld> world_;  // unless each process is alone
  std::map<rules::ProcessId, std::shared_ptr<Connection>> connections_;
  std::optional<io::Listener> port_listener_;
  int port_ = 0;
};

}  // namespace mpicheck::agent
