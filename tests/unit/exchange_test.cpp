#include <boost/test/unit_test.hpp>
#include <map>
#include <numeric>

#include "base/record.hpp"
#include "pmishim/exchange/roster.hpp"
#include "pmishim/exchange/turns.hpp"
#include "pmishim/store/table.hpp"
#include "tests/unit/draw.hpp"
#include "tests/unit/simulated_tree.hpp"

using namespace mpicheck;
using namespace mpicheck::exchange;

BOOST_AUTO_TEST_SUITE(exchange_and_store)

BOOST_AUTO_TEST_CASE(no_node_leaves_early_and_all_get_the_same_bytes) {
  Draw draw;
  for (int trial = 0; trial < 60; ++trial) {
    const Shape shape{draw.number(1, 40), draw.number(2, 5)};
    std::vector<std::string> received;
    int arrived = 0;
    int released = 0;
    SimulatedTree tree(shape, [&](int node, const Chunk& chunk) {
      received[node] += chunk.bytes;
      released += chunk.last ? 1 : 0;
      BOOST_REQUIRE(!chunk.last || arrived == shape.nodes);
    });
    for (int round = 0; round < 3; ++round) {
      received.assign(shape.nodes, "");
      arrived = released = 0;
      std::vector<int> late(shape.nodes);
      std::iota(late.begin(), late.end(), 0);
      size_t total = 0;
      while (!late.empty()) {
        std::swap(late[draw.number(0, static_cast<int>(late.size()) - 1)], late.back());
        const std::string bytes(draw.number(0, trial % 10 == 0 ? 90000 : 9),
                                static_cast<char>(late.back()));
        total += bytes.size();
        ++arrived;
        tree.node(late.back()).contribute(Topic::Table, bytes);
        late.pop_back();
        for (int steps = draw.number(0, 9); steps > 0; --steps) tree.step();
      }
      while (tree.step()) {
      }
      BOOST_REQUIRE((released == shape.nodes && received[0].size() == total));
      BOOST_REQUIRE(std::count(received.begin(), received.end(), received[0]) == shape.nodes);
    }
  }
}

BOOST_AUTO_TEST_CASE(pmi_and_pmix_fences_do_not_mix) {
  SimulatedTree tree({2, 2}, [](int /*node*/, const Chunk& /*chunk*/) {});
  tree.node(0).contribute(Topic::Table, "");
  tree.node(1).contribute(Topic::Pmix, "");
  BOOST_CHECK_THROW(tree.step(), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(routes_are_short_and_few_nodes_publish) {
  Draw draw;
  const Shape shape{4096, 16};
  int publishers = 0;
  for (int from = 0; from < shape.nodes; ++from) {
    publishers += shape.publishes(from) ? 1 : 0;
    BOOST_REQUIRE(from == 0 || shape.publishes(shape.first_contact(from)));
    int hops = 0;
    for (int at = from, to = draw.number(0, 4095); at != to; at = shape.next_hop(at, to)) {
      BOOST_REQUIRE(++hops <= 6);
    }
  }
  BOOST_TEST(publishers == 17);
}

BOOST_AUTO_TEST_CASE(any_run_of_nodes_has_one_first_speaker_in_time) {
  Draw draw;
  for (int trial = 0; trial < 2000; ++trial) {
    const int nodes = draw.number(1, trial % 2 == 0 ? 20 : 4096);
    const int first = draw.number(0, nodes - 1);
    std::vector<int64_t> turns;
    for (int node = draw.number(first, nodes - 1); node >= first; --node) {
      turns.push_back(turn_of(node, nodes).count());
    }
    std::sort(turns.begin(), turns.end());
    BOOST_REQUIRE(turns.back() <= last_turn.count());
    BOOST_REQUIRE(turns.size() == 1 || turns[1] - turns[0] >= (nodes <= 32 ? 180 : 75));
  }
}

BOOST_AUTO_TEST_CASE(the_table_is_a_map_that_changes_only_when_published) {
  Draw draw;
  store::Table table;
  std::map<std::string, std::string> visible;
  for (int round = 0; round < 30; ++round) {
    auto next = visible;
    std::string records;
    for (int count = draw.number(0, 800); count > 0; --count) {
      const std::string key = draw.text(8, "abc");
      store::append_record(records, {key, next[key] = draw.text(600, "xy")});
    }
    table.append(records);
    for (const auto& [key, value] : next) {
      const auto found = table.view().find(key);
      BOOST_REQUIRE(visible.count(key) > 0 ? found == visible[key] : !found);
    }
    table.publish();
    visible = next;
    for (const auto& [key, value] : visible) BOOST_REQUIRE(table.view().find(key) == value);
  }
  BOOST_CHECK_THROW(table.append("\x05\x01"), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(the_roster_numbers_programs_and_says_each_thing_once) {
  const std::string entries =
      encode(
          NodeEntry{1, "n", {0, 2}, {7, 3}, Stance::Bridge, 1, {"both\n  9 KiB\n", "one\n  x\n"}}) +
      encode(NodeEntry{0, "n", {1}, {7}, Stance::Leave, 1, {"both\n  5 KiB\n"}});
  const Roster roster = Roster::from(entries, 2, 3);
  BOOST_TEST((roster.stance == Stance::Bridge && roster.appnum_of_rank == std::vector{1, 1, 0}));
  BOOST_TEST(roster.report() == "both\n  5 KiB\none\n  x\n  On node n-part1.\n");
  BOOST_CHECK_THROW(Roster::from(entries, 2, 4), std::runtime_error);
}

BOOST_AUTO_TEST_SUITE_END()
