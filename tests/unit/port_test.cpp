#include <sys/socket.h>

#include <boost/test/unit_test.hpp>

#include "base/local_socket.hpp"
#include "base/record.hpp"
#include "base/tcp.hpp"
#include "pmishim/io/doorway.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;
using namespace std::chrono_literals;

namespace {

// A doorway on the loopback, which notes who got through and what they said next.
struct Porch {
  io::Loop loop;
  Fd listener = listen_on_loopback();
  int port = port_of(listener.get());
  std::vector<std::shared_ptr<io::Channel>> guests;
  std::string heard;
  io::Doorway doorway{loop, std::move(listener), "proof",
                      [this](const std::shared_ptr<io::Channel>& channel, const Hello& hello) {
                        heard += hello.name + ":";
                        guests.push_back(channel);
                        channel->on_end = [](int /*error*/) {};
                        channel->read_with([this](char* bytes, size_t size) {
                          heard.append(bytes, size);
                          return size;
                        });
                      }};

  Fd call(std::string_view bytes) const {
    Fd socket = connect_within("127.0.0.1", port, 10s);
    BOOST_REQUIRE(socket && send_all(socket.get(), bytes));
    return socket;
  }

  bool comes_true(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    io::Event pause(loop, [this] { loop.stop(); });
    while (!condition() && std::chrono::steady_clock::now() < deadline) {
      pause.start_in({});
      loop.run();
    }
    return condition();
  }
};

// Closed without a byte in reply.
bool is_turned_away(const Fd& socket) {
  char byte = 0;
  const ssize_t count = recv(socket.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK);
  return count == 0 || (count < 0 && errno == ECONNRESET);
}

std::string greeting(const std::string& proof) {
  return frame(Hello{proof, 0, 1, 1, "guest"});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ports)

BOOST_FIXTURE_TEST_CASE(a_doorway_lets_in_only_those_with_the_proof, Porch) {
  Words openings = {greeting(""),
                    greeting("proo"),
                    greeting("proof!"),
                    greeting("Proof"),
                    "GET / HTTP/1.0\r\n\r\n",
                    frame(Hello{"proof", 0, 1, 1, std::string(2000, 'n')})};
  Draw draw;
  for (int count = 0; count < 50; ++count) openings.push_back(frame(draw.text(60, "proof\1\5")));
  for (const std::string& opening : openings) {
    const Fd stranger = call(opening + greeting("proof"));
    BOOST_REQUIRE(comes_true([&] { return is_turned_away(stranger); }));
  }
  BOOST_TEST(heard == "");
  const std::string bytes = greeting("proof") + "more";
  const Fd guest = call(bytes.substr(0, 9));
  const Fd quick = call(bytes);
  BOOST_TEST(comes_true([&] { return heard == "guest:more"; }));
  send_all(guest.get(), bytes.substr(9));
  BOOST_TEST(comes_true([&] { return heard == "guest:moreguest:more"; }));
}

BOOST_FIXTURE_TEST_CASE(silent_callers_make_room_for_a_guest, Porch) {
  std::vector<Fd> silent(300);
  for (Fd& socket : silent) {
    auto [ours, theirs] = socket_pair();
    socket = std::move(ours);
    doorway.admit(std::move(theirs));
  }
  const Fd guest = call(greeting("proof"));
  BOOST_TEST(comes_true([&] { return heard == "guest:"; }));
  BOOST_TEST((is_turned_away(silent.front()) && !is_turned_away(silent.back())));
}

BOOST_AUTO_TEST_CASE(a_port_of_a_range_is_taken_only_if_enough_stay_free) {
  Fd holder = listen_on_loopback();
  const int port = port_of(holder.get());
  const PortRange range = PortRange::parse(std::to_string(port) + "-" + std::to_string(port));
  BOOST_TEST(!listen_in_range(range, 0));
  holder = {};
  BOOST_TEST(!listen_in_range(range, 1));
  const Fd taken = listen_in_range(range, 0);
  BOOST_TEST((taken && port_of(taken.get()) == port));
  BOOST_TEST(!listen_in_range(range, 0));
  for (const char* bad : {"", "5", "0-9", "9-5", "1-70000", "a-b", "1-2-3"}) {
    BOOST_TEST(PortRange::parse(bad).count() == 0, bad);
  }
}

BOOST_AUTO_TEST_SUITE_END()
