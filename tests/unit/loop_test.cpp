#include <sys/socket.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <thread>

#include "base/local_socket.hpp"
#include "pmishim/io/channel.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;
using namespace mpicheck::io;

BOOST_AUTO_TEST_SUITE(loop)

BOOST_AUTO_TEST_CASE(jobs_from_other_threads_all_run_in_order) {
  constexpr int jobs = 5000;
  Loop loop;
  std::array<int, 2> done{};
  const auto post_all = [&](int source) {
    for (int job = 0; job < jobs; ++job) {
      loop.post([&, source, job] {
        BOOST_REQUIRE(done.at(source)++ == job);
        if (done[0] + done[1] == 2 * jobs) loop.stop();
      });
    }
  };
  std::thread first(post_all, 0);
  std::thread second(post_all, 1);
  loop.run();
  first.join();
  second.join();
}

BOOST_AUTO_TEST_CASE(an_exception_does_not_reach_libevent) {
  Loop loop;
  std::string seen;
  loop.on_error = [&](const char* what) {
    seen = what;
    loop.stop();
  };
  loop.post([] { throw std::runtime_error("cause"); });
  loop.run();
  BOOST_TEST(seen == "cause");
}

BOOST_AUTO_TEST_CASE(a_channel_delivers_more_than_the_socket_holds_in_order) {
  Loop loop;
  std::array<int, 2> ends{};
  BOOST_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  Channel sender(loop, Fd(ends[0]));
  Channel receiver(loop, Fd(ends[1]));
  Draw draw;
  std::string sent;
  std::string received;
  for (int count = 0; count < 40; ++count) {
    const std::string bytes(draw.number(1, 200000), static_cast<char>(count));
    sent += bytes;
    count % 2 == 0 ? sender.send(bytes) : sender.queue(std::make_shared<const std::string>(bytes));
  }
  BOOST_TEST(sender.queued() > 0);
  sender.on_drained = [&] {
    BOOST_TEST(sender.queued() == 0);
    sender.close();
  };
  receiver.read_with([&](char* bytes, size_t size) {
    received.append(bytes, std::min<size_t>(size, 7777));
    return std::min<size_t>(size, 7777);
  });
  receiver.on_end = [&](int /*error*/) { loop.stop(); };
  loop.run();
  BOOST_TEST((received == sent));
}

BOOST_AUTO_TEST_CASE(queued_buffers_leave_together_after_the_callback_and_are_let_go) {
  Loop loop;
  auto [ours, theirs] = socket_pair();
  Channel channel(loop, std::move(ours));
  const auto shared = std::make_shared<const std::string>("ab");
  channel.queue(shared);
  channel.queue(shared);
  std::array<char, 8> bytes{};
  BOOST_TEST(recv(theirs.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) == -1);
  BOOST_TEST(channel.queued() == 4);
  channel.on_drained = [&] { loop.stop(); };
  loop.run();
  BOOST_TEST(recv(theirs.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) == 4);
  BOOST_TEST((std::string(bytes.data()) == "abab" && shared.use_count() == 1));
}

BOOST_AUTO_TEST_SUITE_END()
