// One put, fence and get-all of a job too large to run, in one process: the real hub, the real
// rules of the last node and of those that feed it, and the last node's real table. The other
// nodes only send, since a roster for each would not fit in memory.
// Usage: simulation NODES RANKS_PER_NODE VALUE_BYTES
#include <fmt/format.h>
#include <sys/stat.h>

#include <numeric>

#include "pmishim/exchange/shape.hpp"
#include "pmishim/rules/hub/hub.hpp"
#include "pmishim/rules/node/node.hpp"
#include "pmishim/store/table.hpp"

using namespace mpicheck;
using namespace mpicheck::exchange;

namespace {

class Stopwatch {
 public:
  template <typename Work>
  void time(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    total_ += std::chrono::steady_clock::now() - start;
  }
  double milliseconds() const { return total_.count(); }

 private:
  std::chrono::duration<double, std::milli> total_{};
};

[[noreturn]] void fail(const std::string& what) {
  throw std::runtime_error(what);
}

struct Host : rules::Node::Port {
  std::unique_ptr<rules::Node> node;
  std::deque<Frame> up, down;
  Host* child = nullptr;
  std::unique_ptr<store::Table> table;
  Stopwatch storing;
  size_t data = 0;

  void transmit(const Frame& frame) override { up.push_back(frame); }
  void forward(const Piece& piece) override {
    if (child) child->node->receive(piece);
  }
  void deliver(const Group& /*group*/, std::string_view bytes) override {
    data += bytes.size();
    if (table) storing.time([&] { table->append(bytes); });
  }
  void release(const Group& /*group*/) override {
    if (table) storing.time([&] { table->publish(); });
  }
  void say(const Message& message) override { fail(message.sentence); }
  void kill_step(Reason /*reason*/) override { fail("a node ended the step"); }

  void dial() override {}
  void start_task(size_t /*task*/, Choice /*server*/, const Messages& /*to_say*/) override {}
  void refuse_task(size_t /*task*/, int /*exit_code*/) override {}
  FeedAddress offer_to_feed() override { return {}; }
  void follow(const FeedAddress& /*parent*/) override {}
  void open_world() override {}
  void fetch_own_data(int /*rank*/, Requests::OnAnswer /*on_answer*/) override {}
  void named_to_log() override {}
  void program_called() override {}
  void step_stopped(Reason /*reason*/, int /*exit_code*/) override {}
  void trace(const std::string& /*text*/) override {}
  void leave() override {}
};

class Job : rules::Hub::Port {
 public:
  Job(int nodes, int ranks_per_node)
      : shape_{nodes, Settings().fanout},
        ranks_per_node_(ranks_per_node),
        hosts_(nodes),
        hub_(*this, nodes, nodes * ranks_per_node) {
    last().table = std::make_unique<store::Table>();
    for (int node = 0; node < nodes; ++node) start(node);
    for (int node = nodes - 1; node >= 0;) {
      const int parent = shape_.parent(node).value_or(-1);
      if (parent >= 0) hosts_[parent].child = &hosts_[node];
      node = parent;
    }
    settle();
  }

  void fence(const std::string& value) {
    for (int node = 0; node < shape_.nodes; ++node) {
      std::string records;
      for (int local = 0; local < ranks_per_node_; ++local) {
        store::append_record(records, {key_of(node * ranks_per_node_ + local), value});
      }
      hosts_[node].node->contribute({}, records);
    }
    settle();
  }

  static std::string key_of(int rank) { return fmt::format("key{}", rank); }
  Host& last() { return hosts_.back(); }
  double hubs_milliseconds() const { return hubs_time_.milliseconds(); }

 private:
  void start(int number) {
    rules::Setup setup{{}, Reach::Sure};
    Step& step = setup.step;
    step.layout.tasks_per_node.assign(shape_.nodes, ranks_per_node_);
    step.node = number;
    step.node_name = fmt::format("n{}", number);
    step.local_ranks.resize(ranks_per_node_);
    std::iota(step.local_ranks.begin(), step.local_ranks.end(), number * ranks_per_node_);
    const Hello hello{"", number, shape_.nodes, step.layout.tasks(), step.node_name};
    hubs_time_.time([&] { hub_.greet(hello); });
    Host& host = hosts_[number];
    host.node = std::make_unique<rules::Node>(host, std::move(setup));
    host.node->begin();
    host.node->connected();
    host.node->welcomed(0);
    for (int task = 0; task < ranks_per_node_; ++task) host.node->task_asks(task, {Need::Bridge});
    host.node->fed_directly(shape_.parent(number).has_value());
  }

  void settle() {
    for (int node = 0; node < shape_.nodes; ++node) {
      for (const Frame& frame : std::exchange(hosts_[node].up, {})) {
        hubs_time_.time([&] { hub_.receive(node, *frame); });
      }
    }
    for (Host& host : hosts_) {
      for (const Frame& frame : std::exchange(host.down, {})) {
        if (host.child || host.table) host.node->receive(*frame);
      }
    }
  }

  void transmit(int node, const Frame& frame) override { hosts_[node].down.push_back(frame); }
  void say(const Message& message) override { fail(message.sentence); }
  void kill_step(Reason /*reason*/) override { fail("the hub ended the step"); }
  void trace(const std::string& /*text*/) override {}
  void set_exit_code(int /*code*/) override {}

  Shape shape_;
  int ranks_per_node_;
  std::vector<Host> hosts_;
  rules::Hub hub_;
  Stopwatch hubs_time_;
};

}  // namespace

int main(int argc, char** argv) try {
  const Words words(argv + 1, argv + argc);
  const int nodes = std::stoi(words.at(0));
  const int ranks_per_node = std::stoi(words.at(1));
  const std::string value(std::stoi(words.at(2)), 'v');
  if (nodes < 1 || ranks_per_node < 1) fail("a job needs a rank");

  Job job(nodes, ranks_per_node);
  job.fence(value);
  const Host& last = job.last();
  const store::TableView view = last.table->view();
  Stopwatch getting;
  getting.time([&] {
    for (int rank = 0; rank < nodes * ranks_per_node; ++rank) {
      if (view.find(Job::key_of(rank)) != value) fail("a value is wrong");
    }
  });
  struct stat file {};
  stat(last.table->locator().substr(sizeof(store::Header::token)).c_str(), &file);
  fmt::print("| {} x {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.3f} |\n", nodes, ranks_per_node,
             static_cast<double>(last.data) / 1e6, static_cast<double>(file.st_blocks) * 512 / 1e6,
             last.storing.milliseconds(), getting.milliseconds(), job.hubs_milliseconds() / nodes);
  return 0;
} catch (const std::exception& error) {
  write_all(2, std::string("simulation NODES RANKS_PER_NODE VALUE_BYTES: ") + error.what() + "\n");
  return 1;
}
