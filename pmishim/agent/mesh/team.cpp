#include "pmishim/agent/mesh/team.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "base/record.hpp"
#include "check/site/slurm_conf.hpp"
#include "pmishim/agent/io/socket_guard.hpp"
#include "pmishim/agent/io/tcp.hpp"
#include "pmishim/exchange/turns.hpp"

namespace mpicheck::agent {

using namespace exchange;
using namespace std::chrono_literals;

constexpr const char* node_list_variable = "SLURM_STEP_NODELIST";

std::string fatal_message(std::string_view cause, std::string_view id) {
  return fmt::format("mpi-check: error: {}; ending the step. [{}]\n", printable(cause), id);
}

std::string ranks_on_node(const std::vector<int>& ranks, std::string_view node) {
  return fmt::format("rank{} {} on node {}", ranks.size() > 1 ? "s" : "", number_ranges(ranks),
                     node);
}

std::string waiting_message(const Settings& settings, std::string_view for_whom) {
  return fmt::format("mpi-check: warning: still waiting after {} s for {}. [waiting]\n",
                     (settings.notice_after().count() + 999) / 1000, printable(for_whom));
}

Team::Team(Loop& loop, const Step& step, const Settings& settings, const Environment& env,
           std::string libpmi)
    : loop_(loop),
      step_(step),
      env_(env),
      libpmi_(std::move(libpmi)),
      shape_{step.layout.nodes(), settings.fanout},
      // Links are silent until a wait has lasted long enough to be noticed.
      mesh_(loop, shape_, step.node, settings.timeout - settings.notice_after()),
      gather_(shape_, step.node, *this),
      unanswered_(loop,
                  [this] {
                    settle({pending_.exit_code, pending_.text, pending_.speaker, true});
                  }),
      loss_grace_(loop, [this] { report_loss_(); }) {
  mesh_.on_message = [this](int from, Message& message) { receive(from, message); };
  mesh_.on_lost = [this](int neighbour, int error) { lose(neighbour, error); };
  mesh_.on_link_closed = [this] { on_change(); };
}

void Team::meet(const NodeEntry& own) {
  if (shape_.nodes > 1) {
    limit_ports(SlurmConf::load(env_).get("SrunPortRange"));
    const std::string srun_host = env_.get("SLURM_SRUN_COMM_HOST");
    const std::string host = address_towards(srun_host);
    std::string address;
    if (shape_.child_count(step_.node) > 0) {
      listener_ = listen_for_nodes(srun_host);
      // Beside srun the route may be the loopback, which is of no use to other nodes.
      std::array<char, 256> name{};
      gethostname(name.data(), name.size() - 1);
      const bool loopback = starts_with(host, "127.") || host == "::1";
      address = fmt::format("{} {}", loopback ? name.data() : host, port_of(listener_.get()));
    }
    meeting_.emplace(
        loop_, Meeting::Request{libpmi_, shape_, step_.node, host, address},
        [this, address](const Directions& directions) {
          if (!directions.error.empty()) {
            throw std::runtime_error("it cannot meet the other nodes: " + directions.error);
          }
          met_ = true;
          mesh_.join(std::move(listener_), address, directions.secret, directions.contact);
        });
  }
  gather_.contribute(Topic::Roster, encode(own));
}

// srun's barrier does not tell who has yet to reach it.
std::string Team::missing_node() const {
  const std::vector<int> children = mesh_.absent_children();
  if (met_ && !children.empty()) return "node " + name_of(children[0]);
  if (shape_.nodes == 2) return "node " + name_of(1 - step_.node);
  return fmt::format("a node of {} other than {}", env_.get(node_list_variable), step_.node_name);
}

std::string Team::name_of(int node) const {
  if (roster_) return roster_->nodes.at(node).name;
  if (node == step_.node) return step_.node_name;
  const Words names = host_names(libpmi_, env_.get(node_list_variable));
  // The components of a heterogeneous step can share hosts, or come in another order.
  const bool in_order =
      static_cast<int>(names.size()) == shape_.nodes && names[step_.node] == step_.node_name;
  return in_order ? names.at(node) : fmt::format("{} of {}", node + 1, shape_.nodes);
}

void Team::send_down(const Chunk& chunk) {
  if (shape_.child_count(step_.node) > 0) mesh_.send_to_all(chunk, mesh_.parent());
}

void Team::deliver(const Chunk& chunk) {
  if (chunk.topic != Topic::Roster) return on_gathered(chunk);
  roster_entries_ += chunk.bytes;
  if (!chunk.last) return;
  roster_ = Roster::from(std::exchange(roster_entries_, {}), shape_.nodes, step_.layout.tasks());
  mesh_.stop_listening();
  meeting_.reset();
  on_change();
}

void Team::receive(int from, Message& message) {
  const bool from_parent = from == mesh_.parent();
  if (auto* chunk = std::get_if<Chunk>(&message)) {
    if (settled_) return;
    from_parent ? gather_.from_parent(*chunk) : gather_.from_child(std::move(*chunk));
  } else if (auto* failure = std::get_if<Failure>(&message)) {
    from_parent ? settle(*failure) : escalate(std::move(*failure));
  } else if (auto* letter = std::get_if<Letter>(&message)) {
    route(std::move(*letter));
  } else if (const auto* departure = std::get_if<Departure>(&message)) {
    receive_departure(from, *departure);
  } else {
    receive_roll_call(std::get<RollCall>(message));
  }
}

void Team::receive_departure(int from, const Departure& departure) {
  if (on_departure(departure)) mesh_.send_to_all(departure, from);
}

void Team::receive_roll_call(const RollCall& call) {
  mesh_.send_to_all(call, mesh_.parent());
  on_roll_call(call);
}

void Team::post(int to, Subject subject, uint32_t id, std::string bytes) {
  route({to, step_.node, subject, id, std::move(bytes)});
}

void Team::route(Letter letter) {
  if (letter.to < 0 || letter.to >= shape_.nodes) throw MalformedRecord();
  if (letter.to != step_.node && mesh_.send(shape_.next_hop(step_.node, letter.to), letter)) return;
  if (letter.to != step_.node) {
    if (std::exchange(letter.returned, true)) return;
    std::swap(letter.to, letter.from);
  }
  if (letter.to == step_.node) {
    on_letter(letter);
  } else {
    mesh_.send(shape_.next_hop(step_.node, letter.to), letter);
  }
}

void Team::fail(int exit_code, std::string text, bool cut_off) {
  escalate({exit_code, std::move(text), step_.node, cut_off});
}

void Team::escalate(Failure failure) {
  if (std::exchange(failing_, true)) return;
  failure.cut_off |= !roster_ && shape_.nodes > 1;
  if (step_.node == 0) return settle(failure);
  pending_ = std::move(failure);
  if (mesh_.is_linked(mesh_.parent())) {
    mesh_.send(mesh_.parent(), pending_);
    unanswered_.start_in(1500ms);
  } else {
    unanswered_.start_in(turn_of(step_.node, shape_.nodes));
  }
}

void Team::settle(const Failure& failure) {
  if (std::exchange(settled_, true)) return;
  failing_ = true;
  unanswered_.stop();
  mesh_.send_to_all(failure, mesh_.parent());
  on_failure(failure);
}

void Team::lose(int neighbour, int error) {
  if (report_loss_ || (roster_ && roster_->stance == Stance::Leave)) return;
  report_loss_ = [this, neighbour, error] {
    const bool died = error == 0 || error == ECONNRESET || error == EPIPE;
    if (died && roster_ && neighbour == mesh_.parent()) {
      settle({1, "", neighbour, false});  // Its own parent, or its launchers, will say so.
    } else {
      const std::string cause =
          died ? fmt::format("the agent on node {} died", name_of(neighbour))
               : fmt::format("node {} cannot reach node {}: {}", step_.node_name,
                             name_of(neighbour), strerror(error));
      fail(1, fatal_message(cause, "node-lost"), !died);
    }
  };
  // A step that Slurm kills loses its links too. Let that SIGKILL arrive before we speak.
  loss_grace_.start_in(200ms);
}

}  // namespace mpicheck::agent
