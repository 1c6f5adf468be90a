#include "pmishim/agent/links/hub_link.hpp"

#include "base/local_socket.hpp"
#include "pmishim/agent/links/node_port.hpp"

namespace mpicheck::agent {
namespace {

bool is_loopback(const std::string& host) {
  return starts_with(host, "127.") || host == "::1";
}

}  // namespace

HubLink::HubLink(io::Loop& loop, rules::Node& node, const Environment& env, HubContact beside_srun,
                 hub::Server::Outlet outlet)
    : loop_(loop),
      node_(node),
      env_(env),
      outlet_(std::move(outlet)),
      way_{srun_host(env), std::move(beside_srun)},
      link_(loop, node.setup(), node) {}

void HubLink::host_hub(Fd listener) {
  way_.hub = HubContact::with_new_secret(listener ? port_of(listener.get()) : 0);
  own_hub_.emplace(loop_, std::move(listener), way_.hub, node_.setup().join.settings, outlet_);
}

void HubLink::find_hub() {
  const Step& step = node_.setup().step;
  if (node_.setup().one_node()) {
    host_hub({});
    return dial();
  }
  if (step.node == 0) {
    host_hub(listen_for_nodes(env_));
    // Beside srun the route may be the loopback, which is of no use to other nodes.
    const std::string own = address_towards(srun_host(env_));
    way_.host = is_loopback(own) ? resolve_host(step.node_name) : own;
  }
  meeting_.emplace(loop_, step, env_, way_, [this](const Directions& directions) {
    way_ = directions;
    dial();
  });
}

void HubLink::dial() {
  if (own_hub_) {
    auto [ours, theirs] = socket_pair();
    own_hub_->admit(std::move(theirs));
    link_.attach(std::move(ours), way_.hub);
  } else if (way_.hub.port == 0) {
    find_hub();
  } else {
    link_.dial(way_);
  }
}

Directions HubLink::way_to_family() const {
  const std::optional<Birth>& birth = node_.setup().birth;
  if (!birth) return way_;
  return {birth->hub_host.empty() ? srun_host(env_) : birth->hub_host, birth->hub};
}

Directions HubLink::way_for_children() {
  const bool hosts_family = own_hub_ && !node_.setup().birth;
  if (hosts_family && way_.hub.port == 0) {
    Fd listener = listen_for_nodes(env_);
    way_.hub.port = port_of(listener.get());
    own_hub_->listen(std::move(listener));
  }
  Directions way = way_to_family();
  if (hosts_family || is_loopback(way.host)) way.host.clear();
  return way;
}

bool HubLink::has_unsent() const {
  return link_.has_unsent() || (own_hub_ && own_hub_->has_unsent());
}

void HubLink::finish() {
  if (own_hub_) own_hub_->finish();
}

}  // namespace mpicheck::agent
