// One put, fence and get-all of a job too large to run: the real all-gather of every node, and the
// real table of the last, in one process. Usage: simulation NODES RANKS_PER_NODE VALUE_BYTES
#include <fmt/format.h>
#include <sys/stat.h>

#include <chrono>

#include "base/text.hpp"
#include "pmishim/store/table.hpp"
#include "tests/unit/simulated_tree.hpp"

using namespace mpicheck;

namespace {

using Clock = std::chrono::steady_clock;

double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

}  // namespace

int main(int argc, char** argv) try {
  const Words words(argv + 1, argv + argc);
  const int nodes = std::stoi(words.at(0));
  const int ranks_per_node = std::stoi(words.at(1));
  const std::string value(std::stoi(words.at(2)), 'v');

  store::Table table;
  Clock::duration storing{};
  size_t data = 0;
  SimulatedTree tree({nodes, 16}, [&](int node, const exchange::Chunk& chunk) {
    if (node != nodes - 1) return;
    const auto start = Clock::now();
    table.append(chunk.bytes);
    if (chunk.last) table.publish();
    storing += Clock::now() - start;
    data += chunk.bytes.size();
  });
  const auto start = Clock::now();
  for (int node = nodes; node-- > 0;) {
    std::string records;
    for (int local = 0; local < ranks_per_node; ++local) {
      store::append_record(records, {fmt::format("key{}", node * ranks_per_node + local), value});
    }
    tree.node(node).contribute(exchange::Topic::Table, std::move(records));
    while (tree.step()) {
    }
  }
  const auto gathered = Clock::now();
  const store::TableView view = table.view();
  for (int rank = 0; rank < nodes * ranks_per_node; ++rank) {
    if (view.find(fmt::format("key{}", rank)) != value) {
      throw std::runtime_error("a value is wrong");
    }
  }
  const auto read = Clock::now();
  struct stat file {};
  stat(table.locator().substr(sizeof(store::Header::token)).c_str(), &file);
  fmt::print("| {} x {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.3f} |\n", nodes, ranks_per_node,
             static_cast<double>(data) / 1e6, static_cast<double>(file.st_blocks) * 512 / 1e6,
             milliseconds(storing), milliseconds(read - gathered),
             milliseconds(gathered - start - storing) / nodes);
  return 0;
} catch (const std::exception& error) {
  write_all(2, std::string("simulation NODES RANKS_PER_NODE VALUE_BYTES: ") + error.what() + "\n");
  return 1;
}
