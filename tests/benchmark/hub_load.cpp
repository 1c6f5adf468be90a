// The real hub's process, called over TCP by stand-ins for the agents of a job too large to run.
// They meet, and make one fence. Usage: hub_load HUB NODES direct|relayed
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/tcp.hpp"
#include "pmishim/exchange/messages.hpp"
#include "pmishim/exchange/shape.hpp"
#include "pmishim/io/channel.hpp"

using namespace mpicheck;
using namespace mpicheck::exchange;

namespace {

constexpr int ranks_per_node = 16;
constexpr size_t bytes_per_node = 256;

class Load {
 public:
  Load(const std::string& program, int nodes) : shape_{nodes, Settings().fanout} {
    const Fd listener = listen_on_loopback();
    contact_ = HubContact::with_new_secret(port_of(listener.get()));
    auto [ours, theirs] = socket_pair();
    send_all(ours.get(), contact_.secret);
    control_ = std::move(ours);
    hub_ = start_process({program}, {}, {-1, -1, STDERR_FILENO, listener.get(), theirs.get()});
    loop_.on_error = [](const char* what) {
      fmt::print(stderr, "{}\n", what);
      _exit(1);
    };
  }

  void meet(bool direct) {
    for (int node = 0; node < shape_.nodes; ++node) call(node, direct && shape_.parent(node));
    await(Seating{});
  }

  void fence() {
    for (io::Channel& link : links_) {
      link.send(frame(Up(Contribution{{}, std::string(bytes_per_node, 'v')})));
    }
    await(Release{});
  }

  std::string hubs_folder() const { return fmt::format("/proc/{}", hub_); }
  double hubs_milliseconds() const {
    return std::stod(read_file(hubs_folder() + "/schedstat").value_or("0")) / 1e6;
  }
  double megabytes_sent() const { return static_cast<double>(received_) / 1e6; }

 private:
  void call(int node, bool has_feed) {
    io::Channel& link = links_.emplace_back(
        loop_, connect_within("127.0.0.1", contact_.port, std::chrono::seconds(10)));
    link.on_end = [](int /*error*/) { throw std::runtime_error("the hub has hung up"); };
    link.read_frames(frame_limit, [this, is_welcome = true](std::string_view bytes) mutable {
      received_ += bytes.size();
      const bool is_awaited = !std::exchange(is_welcome, false) &&
                              static_cast<size_t>(bytes[frame_header_size]) == awaited_;
      if (is_awaited && --waiting_ == 0) loop_.stop();
    });
    const std::string name = fmt::format("node{}", node);
    const FeedAddress feed{name, shape_.has_children(node) ? 60000 : 0};
    link.send(frame(Hello{contact_.nodes_proof(), node, shape_.nodes, shape_.nodes * ranks_per_node,
                          name}) +
              frame(Up(Join{{}, fmt::format("node[0-{}]", shape_.nodes - 1)})) +
              frame(Up(Vote{Need::Bridge, Choice::Bridge, true})) +
              frame(Up(Seat{name, {{node * ranks_per_node, ranks_per_node, 1}}, {}, feed})) +
              frame(Up(Feed{has_feed})));
  }

  // Until every node has a message of this kind.
  void await(const Down& kind) {
    awaited_ = kind.index();
    waiting_ = shape_.nodes;
    loop_.run();
  }

  Shape shape_;
  HubContact contact_;
  Fd control_;
  pid_t hub_ = 0;
  io::Loop loop_;
  std::deque<io::Channel> links_;
  size_t awaited_ = 0;
  int waiting_ = 0;
  size_t received_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const Words words(argv + 1, argv + argc);
  const int nodes = std::stoi(words.at(1));
  lift_soft_limits();
  Load load(words.at(0), nodes);
  load.meet(words.at(2) == "direct");
  const double meeting = load.hubs_milliseconds();
  load.fence();
  const double peak = std::stod(status_field(load.hubs_folder(), "VmHWM").value_or("0")) / 1e3;
  fmt::print("| {} | {} | {:.2f} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {} |\n", nodes, words[2],
             nodes * 1e-6 * bytes_per_node, load.megabytes_sent(), meeting,
             load.hubs_milliseconds() - meeting, peak,
             list_folder(load.hubs_folder() + "/fd").size());
  return 0;
} catch (const std::exception& error) {
  write_all(2, std::string("hub_load HUB NODES direct|relayed: ") + error.what() + "\n");
  return 1;
}
