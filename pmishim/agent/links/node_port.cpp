#include "pmishim/agent/links/node_port.hpp"

#include <netdb.h>

#include <cstring>

#include "base/socket_address.hpp"
#include "check/site/slurm_conf.hpp"

namespace mpicheck::agent {

Fd listen_for_nodes(const Environment& env) {
  constexpr int ports_for_sruns = 16;
  const auto range = PortRange::parse(SlurmConf::load(env).get("SrunPortRange"));
  Fd listener = listen_in_range(range, ports_for_sruns);
  return listener ? std::move(listener) : listen_anywhere();
}

std::string resolve_host(const std::string& name) {
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return "";
  SocketAddress address{};
  std::memcpy(&address, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return address.host();
}

}  // namespace mpicheck::agent
