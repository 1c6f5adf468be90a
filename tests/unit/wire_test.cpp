#include <boost/test/unit_test.hpp>

#include "pmishim/wire/mapping.hpp"
#include "pmishim/wire/summary.hpp"
#include "tests/unit/draw.hpp"
#include "tests/unit/fake_backend.hpp"

using namespace mpicheck::wire;

BOOST_AUTO_TEST_SUITE(wire)

BOOST_AUTO_TEST_CASE(any_value_comes_back_however_the_bytes_are_split) {
  Draw draw;
  for (int trial = 0; trial < trials(2000); ++trial) {
    const Version version = trial % 2 == 0 ? Version::Pmi1 : Version::Pmi2;
    const bool pmi1 = version == Version::Pmi1;
    const std::string value = draw.text(trial % 10 == 0 ? longest_value : 6, "a ;=\\");
    std::string requests(
        Writer(version, pmi1 ? "put" : "kvs-put").add("key", "k").add("value", value).finish());
    requests += Writer(version, pmi1 ? "get" : "kvs-get").add("key", "k").finish();
    FakeBackend server;
    for (size_t at = 0, step = 0; at < requests.size(); at += step) {
      step = draw.number(1, 40);
      server.feed(requests.substr(at, step));
    }
    Message reply;
    const size_t first = parse(server.output.data(), server.output.size(), reply).size;
    const Parsed second = parse(&server.output[first], server.output.size() - first, reply);
    BOOST_REQUIRE(first + second.size == server.output.size());
    BOOST_REQUIRE_EQUAL(reply.find("value").value(), value);
  }
}

BOOST_AUTO_TEST_CASE(each_request_gets_one_reply_that_its_text_cannot_forge) {
  Draw draw;
  const std::vector<std::pair<std::string, std::string>> commands = {
      {"put", "kvs-put"},
      {"get", "kvs-get"},
      {"barrier_in", "ring"},
      {"publish_name", "name-publish"},
      {"lookup_name", "name-lookup"},
      {"get_maxes", "info-getnodeattr"}};
  FakeBackend server;
  for (int trial = 0; trial < trials(5000); ++trial) {
    const bool pmi1 = draw.number(0, 1) == 0;
    const auto text = [&] { return draw.text(4, pmi1 ? "a;=" : "a;= \n"); };
    const auto& known = commands[draw.number(0, static_cast<int>(commands.size()) - 1)];
    const std::string command = trial % 4 == 0 ? text() + "x" : pmi1 ? known.first : known.second;
    const std::string thread = text();
    Writer request(pmi1 ? Version::Pmi1 : Version::Pmi2, command);
    request.add("thrid", thread).add("key", "k").add("ring-left", text());
    server.feed(
        request.add(mpicheck::contains(command, "name") ? "port" : "value", text()).finish());

    std::string output = std::exchange(server.output, {});
    Message reply;
    const Parsed parsed = parse(output.data(), output.size(), reply);
    BOOST_REQUIRE((parsed.status == Parsed::Complete && parsed.size == output.size()));
    BOOST_REQUIRE((reply.find("rc") && reply.get("thrid") == thread));
    if (!pmi1) BOOST_REQUIRE_EQUAL(reply.command, command + "-response");
  }
}

BOOST_AUTO_TEST_CASE(a_semicolon_in_a_command_is_escaped_in_the_reply) {
  FakeBackend server;
  server.feed("8     cmd=;;a;");
  BOOST_TEST(server.output == "43    cmd=;;a-response;rc=1;errmsg=not supported;");
}

BOOST_AUTO_TEST_CASE(a_port_that_pmi1_cannot_carry_is_an_error_and_not_a_silence) {
  FakeBackend server;
  server.feed(Writer(Version::Pmi2, "name-publish").add("name", "s").add("port", "a\nb").finish());
  server.output.clear();
  server.feed("cmd=lookup_name service=s\n");
  BOOST_TEST(server.output == "cmd=lookup_result rc=1 msg=name_request_failed\n");
}

BOOST_AUTO_TEST_CASE(both_paddings_and_the_thread_are_understood) {
  FakeBackend server;
  server.feed("    22cmd=job-getid;thrid=7;14    cmd=job-getid;");
  BOOST_TEST(server.output ==
             "46    cmd=job-getid-response;thrid=7;rc=0;jobid=job;"
             "38    cmd=job-getid-response;rc=0;jobid=job;");
}

BOOST_AUTO_TEST_CASE(what_slurm_leaves_unanswered_gets_an_error) {
  FakeBackend server;
  server.feed("cmd=create_kvs\n16    cmd=job-connect;");
  BOOST_TEST(mpicheck::contains(server.output, "cmd=create_kvs_result rc=1"));
  BOOST_TEST(mpicheck::contains(server.output, "cmd=job-connect-response;rc=1;"));
}

BOOST_AUTO_TEST_CASE(a_greeting_of_the_other_version_is_not_supported) {
  FakeBackend server;
  server.feed("cmd=fullinit\n12    cmd=initack;");
  BOOST_TEST(server.output ==
             "cmd=fullinit_result rc=1 msg=not_supported\n"
             "47    cmd=initack-response;rc=1;errmsg=not supported;");
}

BOOST_AUTO_TEST_CASE(a_spawn_of_two_commands_gets_one_answer) {
  FakeBackend server;
  server.feed(
      "mcmd=spawn\nnprocs=3\nexecname=a "
      "b\ntotspawns=2\nspawnssofar=1\narg1=\narg2=x=1\ny\nargcnt=2\n"
      "preput_num=1\npreput_key_0=k\npreput_val_0=v w\ninfo_num=0\nendcmd\n");
  BOOST_TEST(server.spawns.empty());
  server.feed(
      "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nargcnt=0\n"
      "info_num=1\ninfo_key_0=wdir\ninfo_val_0=/d\nendcmd\n");
  BOOST_REQUIRE((server.spawns.size() == 1 && server.output.empty()));
  const auto& [programs, preput] = server.spawns[0];
  BOOST_REQUIRE(programs.size() == 2);
  BOOST_TEST(
      (programs[0].command == mpicheck::Words{"a b", "", "x=1\ny"} && programs[0].count == 3));
  BOOST_TEST((programs[1].keys.at(0).value == "/d" && preput.at(0).value == "v w"));
  server.session.finish_spawn("child");
  BOOST_TEST(server.output == "cmd=spawn_result rc=0\n");
}

BOOST_AUTO_TEST_CASE(pmi2_carries_any_arguments_of_a_spawn) {
  Draw draw;
  for (int trial = 0; trial < trials(500); ++trial) {
    Writer request(Version::Pmi2, "spawn");
    std::vector<mpicheck::Words> commands(draw.number(1, 3));
    for (mpicheck::Words& command : commands) {
      request.add("subcmd", command.emplace_back(draw.text(6, "a;= \n"))).add("maxprocs", 1);
      for (int index = 0, count = draw.number(0, 20); index < count; ++index) {
        request.add("argv" + std::to_string(index), command.emplace_back(draw.text(6, "a;= \n")));
      }
    }
    FakeBackend server;
    server.feed(request.finish());
    std::vector<mpicheck::Words> heard;
    for (const auto& program : server.spawns.at(0).programs) heard.push_back(program.command);
    BOOST_REQUIRE(heard == commands);
  }
}

BOOST_AUTO_TEST_CASE(abort_codes) {
  const auto code = [](Writer& request) {
    FakeBackend server;
    server.feed(request.finish());
    return server.abort_code;
  };
  BOOST_TEST(code(Writer(Version::Pmi1, "abort").add("exitcode", 42).add("message", "a b")) == 42);
  BOOST_TEST(code(Writer(Version::Pmi2, "abort").add("msg", "called MPI_Abort(comm, 9) - 0")) == 9);
  BOOST_TEST(code(Writer(Version::Pmi2, "abort").flag("isworld", true)) == 1);
  BOOST_TEST(code(Writer(Version::Pmi2, "abort").flag("isworld", false)) == -1);
}

BOOST_AUTO_TEST_CASE(bad_requests_are_refused_at_their_first_bytes) {
  for (const char* request : {"GET /", "999999", "12x   ", "4     a=b;", "5     cmd=a", "cmd=\n"}) {
    FakeBackend server;
    server.feed(request);
    BOOST_TEST((!server.error.empty() && server.output.empty()), request);
  }
}

BOOST_AUTO_TEST_CASE(a_mapping_keeps_who_shares_a_node) {
  Draw draw;
  for (int trial = 0; trial < trials(500); ++trial) {
    std::vector<int> nodes(draw.number(1, 40));
    for (int& node : nodes) node = draw.number(0, 4);
    const size_t pattern = nodes.size();
    for (int more = draw.number(0, 1) * 900; more > 0; --more) {
      nodes.push_back(nodes[nodes.size() - pattern]);
    }
    std::map<int, int> there;
    std::map<int, int> back;
    BOOST_REQUIRE(expand_mapping(
        format_mapping(nodes), static_cast<int>(nodes.size()), [&](int rank, int node) {
          BOOST_REQUIRE(there.emplace(nodes[rank], node).first->second == node);
          BOOST_REQUIRE(back.emplace(node, nodes[rank]).first->second == nodes[rank]);
        }));
  }
  BOOST_TEST(format_mapping({0, 0, 1, 1, 2}) == "(vector,(0,2,2),(2,1,1))");
}

BOOST_AUTO_TEST_CASE(a_summary_shows_no_value_in_a_request_or_its_reply) {
  BOOST_TEST(summarize("cmd=put key=k value=abc\ncmd=barrier_in\ncmd=ge") ==
             "put key=k value=(3 bytes); barrier_in");
  Draw draw;
  for (int trial = 0; trial < trials(1000); ++trial) {
    const bool pmi1 = trial % 2 == 0;
    const Version version = pmi1 ? Version::Pmi1 : Version::Pmi2;
    const std::string value = "#" + draw.text(12, "# ;=") + "#";
    std::string requests(
        Writer(version, pmi1 ? "put" : "kvs-put").add("key", "k").add("value", value).finish());
    requests += Writer(version, pmi1 ? "get" : "kvs-get").add("key", "k").finish();
    if (!pmi1) {
      requests += Writer(version, "name-publish").add("name", "n").add("port", value).finish();
      requests += Writer(version, "name-lookup").add("name", "n").finish();
      requests += Writer(version, "ring").add("ring-left", value).add("ring-right", value).finish();
    }
    FakeBackend server;
    server.feed(requests);
    for (const std::string& bytes : {requests, server.output}) {
      BOOST_REQUIRE(mpicheck::contains(bytes, "#"));
      const std::string summary = summarize(bytes);
      BOOST_REQUIRE_MESSAGE(
          mpicheck::contains(summary, " bytes)") && !mpicheck::contains(summary, "#"), summary);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
