#include "launch/hub_call.hpp"

#include <poll.h>

#include "base/local_socket.hpp"
#include "base/record.hpp"
#include "base/tcp.hpp"
#include "launch/delays.hpp"
#include "launch/step.hpp"

namespace mpicheck {

HubContact HubContact::with_new_secret(int port) {
  return {port, random_hex(2 * half_size)};
}

bool same_secret(std::string_view offered, std::string_view secret) {
  unsigned difference = offered.size() == secret.size() ? 0 : 1;
  for (size_t index = 0; index < std::min(offered.size(), secret.size()); ++index) {
    difference |= static_cast<uint8_t>(offered[index] ^ secret[index]);
  }
  return difference == 0;
}

bool excuse_node(const HubContact& hub, const Environment& env, int node, Presence presence,
                 const std::string& cause) {
  const auto layout = Layout::of_step(env);
  if (hub.port == 0 || !layout || layout->tasks() < 2) return false;
  const Hello hello{
      hub.nodes_proof(),          node, layout->nodes(), layout->tasks(),
      env.get("SLURMD_NODENAME"), 0,    presence,        cause.substr(0, greeting_limit / 2)};
  const Fd link = connect_within(srun_host(env), hub.port, delay::excuse);
  return link && send_all(link.get(), frame(hello));
}

void tell_exit_code(const HubContact& hub, const Environment& env, int exit_code) {
  const Fd link = hub.port == 0 ? Fd() : connect_within(srun_host(env), hub.port, delay::excuse);
  Hello hello{hub.nodes_proof()};
  hello.exit_code = exit_code;
  pollfd closed{link.get(), POLLIN, 0};
  if (link && send_all(link.get(), frame(hello))) {
    poll(&closed, 1, static_cast<int>(std::chrono::milliseconds(delay::excuse).count()));
  }
}

}  // namespace mpicheck
