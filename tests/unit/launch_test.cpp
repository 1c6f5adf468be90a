#include <sys/wait.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>

#include "base/record.hpp"
#include "launch/host_list.hpp"
#include "launch/ledger.hpp"
#include "launch/settings.hpp"
#include "launch/step.hpp"
#include "report/render.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;

namespace {

// Record locks show only to other processes.
template <typename Test>
bool holds_in_a_child(Test test) {
  const pid_t child = fork();
  if (child == 0) _exit(test() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(launch_and_report)

BOOST_AUTO_TEST_CASE(host_lists) {
  BOOST_TEST(join(expand_host_list("head,r[1-2]n[09-10,5]x"), " ") ==
             "head r1n09x r1n10x r1n5x r2n09x r2n10x r2n5x");
  for (const char* bad :
       {"", "a,", ",a", "n[", "n[]", "n[2-1]", "n[a]", "n[0-4294967295]", "n[0-999][0-999]"}) {
    BOOST_TEST(expand_host_list(bad).empty(), bad);
  }
}

BOOST_AUTO_TEST_CASE(any_set_of_nodes_comes_back_from_its_list) {
  Draw draw;
  for (int trial = 0; trial < trials(500); ++trial) {
    std::vector<int> numbers;
    Words names;
    for (int number = draw.number(0, 99); number < 120; number += draw.number(1, 3)) {
      numbers.push_back(number);
      names.push_back("n" + std::to_string(number));
    }
    BOOST_REQUIRE(expand_host_list("n[" + number_ranges(numbers) + "]") == names);
  }
}

BOOST_AUTO_TEST_CASE(settings_keep_the_good_and_name_the_bad) {
  Messages complaints;
  const auto read = [&](const std::string& timeout, const std::string& fanout,
                        const std::string& trace) {
    return Settings::from(
        Environment({"SLURM_MPI_CHECK_TIMEOUT=" + timeout, "SLURM_MPI_CHECK_FANOUT=" + fanout,
                     "SLURM_MPI_CHECK_TRACE=" + trace}),
        &complaints);
  };
  BOOST_TEST(encode(read("1", "64", " Yes")) == encode(Settings{1, 64, true}));
  BOOST_TEST(encode(read("", " ", "off")) == encode(Settings{}));
  BOOST_TEST(complaints.empty());
  BOOST_TEST(encode(read("5s", "1", "2")) == encode(Settings{}));
  BOOST_REQUIRE(complaints.size() == 3);
  BOOST_TEST(complaints[1].sentence ==
             "SLURM_MPI_CHECK_FANOUT is \"1\", but must be a whole number from 2 to 64; using 16");
}

BOOST_AUTO_TEST_CASE(the_notice_and_the_probe_come_within_any_timeout) {
  for (const int seconds : {1, 2, 3, 59, 60, 61, 300, 86400}) {
    const Settings settings{seconds};
    BOOST_TEST((settings.notice_after() > 0 && settings.notice_after() < settings.timeout()));
    BOOST_TEST((settings.idle_probe().count() > 0 && settings.idle_probe().count() <= seconds));
  }
}

BOOST_AUTO_TEST_CASE(a_ledger_is_shared_through_its_descriptor_and_cannot_be_resized) {
  const HubContact hub = HubContact::with_new_secret(7);
  Ledger writer = Ledger::create(hub);
  const Ledger reader{Fd(dup(writer.fd()))};
  BOOST_TEST((reader.hub().port == 7 && reader.hub().secret == hub.secret));
  BOOST_TEST((reader.node() == -1 && reader.stage() == Ledger::Stage::Untouched));
  writer.set_node(3, std::string(300, 'n'));
  writer.set_stage(Ledger::Stage::Excused);
  writer.record_end(0, 0);
  writer.record_end(most_tasks_per_node - 1, 9);
  writer.record_end(most_tasks_per_node, 9);
  BOOST_TEST((reader.node() == 3 && reader.node_name() == std::string(256, 'n')));
  BOOST_TEST((reader.stage() == Ledger::Stage::Excused && reader.hub().port == 7));
  BOOST_TEST((reader.wait_status(0) == 0 && !reader.wait_status(1)));
  BOOST_TEST((reader.wait_status(most_tasks_per_node - 1) == 9));
  BOOST_TEST(ftruncate(reader.fd(), 0) == -1);
}

BOOST_AUTO_TEST_CASE(an_agents_mark_lasts_as_long_as_its_process) {
  const Ledger ledger = Ledger::create({});
  BOOST_TEST(holds_in_a_child([&] {
    ledger.mark_agent();
    return holds_in_a_child([&] { return ledger.agent_process() == getppid(); });
  }));
  BOOST_TEST(ledger.agent_process() == 0);
}

BOOST_AUTO_TEST_CASE(a_message_says_what_was_found_what_was_done_and_what_to_do) {
  Message message{Kind::PmiMismatch, Severity::Error, "found", {"seen"}, "Do.", Action::Refused};
  BOOST_TEST(render(message) ==
             "mpi-check: error: found. [pmi-mismatch]\n  seen\n  Do.\n"
             "  mpi-check stopped the program. To run it anyway, use --mpi-check=warn.\n");
  message.action = Action::EndedStep;
  BOOST_TEST(
      render(message) ==
      "mpi-check: error: found. mpi-check is ending the step. [pmi-mismatch]\n  seen\n  Do.\n");
  message.action = Action::Bridged;
  BOOST_TEST(render(message) ==
             "mpi-check: found. To fix this, mpi-check connects the processes itself (bridging). "
             "[pmi-mismatch]\n");
  message.action = Action::Edited;
  message.edits = {Edit::set("A", "1"), Edit::unset("B")};
  BOOST_TEST(
      render(message) ==
      "mpi-check: found. To fix this, mpi-check is setting A=1, unsetting B. [pmi-mismatch]\n");
}

BOOST_AUTO_TEST_CASE(no_text_adds_a_line_or_a_control_character_to_a_message) {
  Draw draw;
  const auto controls_in = [](std::string text) {
    const auto is_plain = [](char letter) { return letter >= ' ' && letter != '\x7f'; };
    text.erase(std::remove_if(text.begin(), text.end(), is_plain), text.end());
    return text;
  };
  for (int trial = 0; trial < trials(500); ++trial) {
    const std::string text = "a" + draw.text(9, "a\n\r\x1b\x7f\b");
    BOOST_REQUIRE(controls_in(render({Kind::Abort, Severity::Error, text, {text}, text})) ==
                  "\n\n\n");
    BOOST_REQUIRE(controls_in(render_trace(text, text)) == "\n");
  }
}

BOOST_AUTO_TEST_SUITE_END()
