#include <boost/test/unit_test.hpp>
#include <map>

#include "pmishim/exchange/link.hpp"
#include "pmishim/exchange/roster.hpp"
#include "pmishim/exchange/shape.hpp"
#include "pmishim/store/table.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;
using namespace mpicheck::exchange;

namespace {

using Text = std::variant<Ack, std::string>;

// One end of a link, and what is on its way there. A connection begins with the peer's position.
struct End {
  Link link;
  std::deque<Frame> incoming;
  std::optional<uint64_t> greeting;
  Words sent, received;

  void connect_to(End& peer) {
    peer.incoming.clear();
    peer.greeting = link.position();
    link.connect([&peer](const Frame& frame) { peer.incoming.push_back(frame); });
  }

  bool read() {
    if (const auto position = std::exchange(greeting, std::nullopt)) link.expect_from(*position);
    if (incoming.empty()) return false;
    const Frame frame = std::move(incoming.front());
    incoming.pop_front();
    if (const auto text = link.receive<Text>(*frame)) received.push_back(std::get<1>(*text));
    return true;
  }

  Frame send(const std::string& text) {
    Frame frame = shared_frame(Text(sent.emplace_back(text)));
    link.send(frame);
    return frame;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(exchange_and_store)

BOOST_AUTO_TEST_CASE(a_link_delivers_each_message_once_and_in_order_however_it_breaks) {
  Draw draw;
  for (int trial = 0; trial < trials(300); ++trial) {
    std::array<End, 2> ends;
    const auto connect = [&] {
      ends[0].connect_to(ends[1]);
      ends[1].connect_to(ends[0]);
    };
    for (int step = 0; step < 200; ++step) {
      End& end = ends.at(draw.number(0, 1));
      const int choice = draw.number(0, 19);
      if (choice < 7) end.send(std::to_string(step) + std::string(choice == 0 ? 9000 : 0, 'x'));
      if (choice >= 7 && choice < 17) end.read();
      if (choice == 17) end.link.disconnect();
      if (choice > 17) connect();
    }
    connect();
    while (ends[0].read() || ends[1].read()) {
    }
    BOOST_REQUIRE(ends[0].received == ends[1].sent && ends[1].received == ends[0].sent);
  }
}

BOOST_AUTO_TEST_CASE(a_link_frees_what_has_arrived_even_if_no_message_comes_back) {
  End sender;
  End receiver;
  sender.connect_to(receiver);
  receiver.connect_to(sender);
  const std::weak_ptr<const std::string> frame = sender.send(std::string(1 << 20, 'x'));
  receiver.read();
  BOOST_TEST(!frame.expired());
  sender.read();
  BOOST_TEST((frame.expired() && sender.link.position() == 1));
  BOOST_CHECK_THROW(receiver.link.expect_from(2), MalformedRecord);  // that would skip one
}

BOOST_AUTO_TEST_CASE(block_and_cyclic_layouts_take_one_run) {
  BOOST_TEST(runs_of({}).empty());
  BOOST_TEST(encode(runs_of({4, 5, 6})) == encode(std::vector<RankRun>{{4, 3, 1}}));
  BOOST_TEST(encode(runs_of({1, 5, 9})) == encode(std::vector<RankRun>{{1, 3, 4}}));
  BOOST_TEST(runs_of({0, 1, 4, 5}).size() == 2);
}

BOOST_AUTO_TEST_CASE(any_layout_comes_back_from_its_seats) {
  Draw draw;
  for (int trial = 0; trial < trials(1000); ++trial) {
    std::vector<std::vector<int>> ranks(draw.number(1, 5));
    std::vector<int> homes(draw.number(1, 30));
    const int count = static_cast<int>(homes.size());
    for (int rank = 0; rank < count; ++rank) {
      homes[rank] = draw.number(0, static_cast<int>(ranks.size()) - 1);
      ranks[homes[rank]].push_back(rank);
    }
    std::vector<Seat> seats(ranks.size());
    for (size_t node = 0; node < ranks.size(); ++node) {
      seats[node] = {(draw.number(0, 5) == 0 ? "other" : "n") + std::to_string(node),
                     runs_of(ranks[node])};
    }
    const Roster roster =
        Roster::from(decode<Seating>(encode(Seating::of(seats, "n[0-3]"))), count);
    BOOST_REQUIRE(roster.node_of_rank == homes);
    for (size_t node = 0; node < ranks.size(); ++node) {
      BOOST_REQUIRE(roster.nodes[node].ranks == ranks[node]);
      BOOST_REQUIRE(roster.nodes[node].name == seats[node].name);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_seating_of_a_usual_layout_does_not_grow_with_the_nodes) {
  constexpr int nodes = 4096;
  Draw draw(7);
  for (int trial = 0; trial < 12; ++trial) {
    // Slurm's plane distribution is cyclic at a size of 1, and by block at that of a node.
    const int plane = 1 << draw.number(0, 3);
    const int count = draw.number(7 * nodes + 1, 8 * nodes);
    std::vector<std::vector<int>> ranks(nodes);
    for (int rank = 0; rank < count; ++rank) ranks[rank / plane % nodes].push_back(rank);
    std::vector<Seat> seats;
    for (const auto& own : ranks) {
      if (!own.empty()) seats.push_back({"n" + std::to_string(seats.size()), runs_of(own)});
    }
    const Seating seating = Seating::of(seats, "n[0-4095]");
    BOOST_REQUIRE(encode(seating).size() < 400);
    const Roster roster = Roster::from(seating, count);
    for (int rank = 0; rank < count; ++rank) {
      BOOST_REQUIRE(roster.node_of_rank[rank] == rank / plane % nodes);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_roster_numbers_programs_and_wants_each_rank_once) {
  const Seat first{"n", runs_of({1}), {7}};
  const Seat second{"n", runs_of({0, 2}), {7, 3}};
  const Roster roster = Roster::from(Seating::of({first, second}), 3);
  BOOST_TEST((roster.appnum_of_rank == std::vector{1, 1, 0}));
  BOOST_TEST((roster.nodes[0].name == "n" && roster.nodes[1].name == "n-part1"));
  BOOST_TEST((roster.nodes_of({2, 1, 0}) == std::vector{0, 1}));
  BOOST_CHECK_THROW(Roster::from(Seating::of({first, second}), 4), std::runtime_error);
  BOOST_CHECK_THROW(Roster::from(Seating::of({first, second}), 2), std::runtime_error);
  BOOST_CHECK_THROW(Roster::from(Seating::of({first, second, first}), 3), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(the_feed_is_a_shallow_tree_in_which_nobody_feeds_too_many) {
  Draw draw;
  for (int trial = 0; trial < trials(200); ++trial) {
    const Shape shape{draw.number(1, 300), draw.number(2, 20)};
    std::map<int, int> children;  // the hub is -1
    for (int node = 0; node < shape.nodes; ++node) {
      const int parent = shape.parent(node).value_or(-1);
      BOOST_REQUIRE(parent < node && ++children[parent] <= shape.fanout);
    }
    for (int node = 0; node < shape.nodes; ++node) {
      BOOST_REQUIRE(shape.has_children(node) == (children.count(node) > 0));
    }
  }
  int hops = 0;
  for (std::optional node = 4095; node; node = Shape{4096, 16}.parent(*node)) ++hops;
  BOOST_TEST(hops == 3);
}

BOOST_AUTO_TEST_CASE(the_table_is_a_map_that_changes_only_when_published) {
  Draw draw;
  store::Table table;
  std::map<std::string, std::string> visible;
  for (int round = 0; round < trials(30); ++round) {
    auto next = visible;
    std::string records;
    for (int count = draw.number(0, 800); count > 0; --count) {
      const std::string key = draw.text(8, "abc");
      store::append_record(records, {key, next[key] = draw.text(600, "xy")});
    }
    const size_t cut = draw.number(0, static_cast<int>(records.size()));
    table.append(records.substr(0, cut));
    table.append(records.substr(cut));
    for (const auto& [key, value] : next) {
      const auto found = table.view().find(key);
      BOOST_REQUIRE(visible.count(key) > 0 ? found == visible[key] : !found);
    }
    table.publish();
    visible = next;
    for (const auto& [key, value] : visible) BOOST_REQUIRE(table.view().find(key) == value);
  }
  table.append("\x05\x01");
  BOOST_CHECK_THROW(table.publish(), std::runtime_error);
}

BOOST_AUTO_TEST_SUITE_END()
