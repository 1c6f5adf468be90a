// The PMI-1 and PMI-2 server of a node.
#pragma once

#include "pmishim/agent/services/name_service.hpp"
#include "pmishim/store/table.hpp"

namespace mpicheck::agent {

class WireService {
 public:
  explicit WireService(const Context& context);
  WireService(const WireService&) = delete;
  WireService& operator=(const WireService&) = delete;
  ~WireService();

  // Serves the rank, and returns the variables that lead it here. Its requests wait for open().
  Edits admit(Rank& rank);
  void open();

  void receive(const exchange::Chunk& chunk);
  NameService& names() { return names_; }

  // Handles what a rank sent just before it ended, such as an abort.
  void drain(const Rank& rank);

 private:
  class Connection;
  using AttributeKey = std::pair<uint32_t, std::string>;  // Each session of a script has its own.

  void connect(Fd socket, Rank* rank);
  void arrive(Rank& rank);
  std::optional<std::string_view> node_attribute(const AttributeKey& key) const;

  Context context_;
  NameService names_;
  store::Table table_;
  std::string unfenced_;
  size_t arrived_ = 0;
  std::map<AttributeKey, std::string> node_attributes_;
  std::list<Connection> connections_;
  std::optional<Listener> port_listener_;
  int port_ = 0;
  bool open_ = false;
};

}  // namespace mpicheck::agent
