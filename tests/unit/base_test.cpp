#include <boost/test/unit_test.hpp>

#include "base/process.hpp"
#include "base/record.hpp"
#include "launch/bridged_environment.hpp"
#include "launch/conversation.hpp"
#include "launch/preload.hpp"
#include "launch/site_options.hpp"
#include "launch/step.hpp"
#include "spank/plugin/multi_prog.hpp"
#include "spank/plugin/srun_options.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;

BOOST_AUTO_TEST_SUITE(base)

BOOST_AUTO_TEST_CASE(a_shell_reads_quoted_words_back) {
  Draw draw;
  Words words;
  for (int count = 0; count < 300; ++count) words.push_back(draw.text(8, "a '\"\\$\n\t;*!\xff"));
  const std::string line = shell_words(words);
  BOOST_TEST(line == printable(line));
  const Captured echo = capture({"/bin/bash", "-c", "printf '%s|' " + line}, {}, 10000);
  BOOST_TEST(echo.output == join(words, "|") + "|");
}

BOOST_AUTO_TEST_CASE(capture_gives_up_on_a_hang_and_a_flood) {
  BOOST_TEST(!capture({"/bin/sleep", "60"}, {}, 20).finished);
  BOOST_TEST(!capture({"/usr/bin/yes"}, {}, 60000).finished);
}

BOOST_AUTO_TEST_CASE(edits_keep_order_and_add_no_empty_item) {
  Environment env({"A=1", "PATH=", "AB=2", "X_1=3"});
  env.apply({Edit::set("A", "4"), Edit::prepend("PATH", "/a"), Edit::append("PATH", "/b"),
             Edit::set_default("AB", "5"), Edit::unset_prefix("X_"), Edit::unset("P")});
  BOOST_TEST(join(env.entries(), " ") == "A=4 PATH=/a:/b AB=2");
}

BOOST_AUTO_TEST_CASE(leaving_the_bridge_takes_back_what_it_added) {
  Draw draw;
  constexpr std::array kinds = {Edit::Kind::Set, Edit::Kind::SetDefault, Edit::Kind::Prepend,
                                Edit::Kind::Append};
  for (int trial = 0; trial < trials(3000); ++trial) {
    const Environment before({"A=" + draw.text(5, "xy:"), "B=" + draw.text(1, "x")});
    Edits edits(draw.number(0, 5));
    for (Edit& edit : edits) {
      edit = {kinds.at(draw.number(0, 3)), std::string(1, "ABC"[draw.number(0, 2)]),
              "x" + draw.text(1, "y")};
    }
    Environment env = before;
    enter_bridge(env, edits);
    env.apply(edits_to_leave_bridge(env));
    BOOST_REQUIRE_EQUAL(join(env.entries(), " "), join(before.entries(), " "));
  }
}

BOOST_AUTO_TEST_CASE(leaving_the_bridge_keeps_what_a_script_changed) {
  Environment env({"PATH=/old"});
  enter_bridge(env, {Edit::prepend("PATH", "/shim"), Edit::set("A", "ours")});
  env.apply({Edit::prepend("PATH", "/new"), Edit::set("A", "theirs")});
  env.apply(edits_to_leave_bridge(env));
  BOOST_TEST(join(env.entries(), " ") == "PATH=/new:/old A=theirs");
}

BOOST_AUTO_TEST_CASE(a_record_survives_and_no_prefix_of_it_decodes) {
  Ticket ticket;
  ticket.app = -7;
  const launch::Ask request{ticket, {"a", ""}, Environment({"B=c"}), "/d"};
  const std::string bytes = encode(request);
  const auto ask = decode<launch::Ask>(bytes);
  BOOST_TEST((ask.ticket.app == -7 && ask.command.size() == 2 && ask.env.get("B") == "c"));
  for (size_t size = 0; size < bytes.size(); ++size) {
    BOOST_CHECK_THROW(decode<launch::Ask>(bytes.substr(0, size)), MalformedRecord);
  }
  BOOST_CHECK_THROW(whole_frame("\xff\xff\xff\x7f", launch::frame_limit), MalformedRecord);
}

BOOST_AUTO_TEST_CASE(a_ticket_cannot_name_a_path) {
  Ticket ticket;
  ticket.scratch_token = "0af";
  BOOST_TEST(Ticket::parse(ticket.text()).value().scratch_folders().at(0) ==
             "/dev/shm/mpi-check.0af");
  ticket.scratch_token = "/../../etc";
  BOOST_TEST(!Ticket::parse(ticket.text()));
}

BOOST_AUTO_TEST_CASE(layouts) {
  const Layout layout = Layout::parse("2(x3), 1", "Cyclic:block").value();
  BOOST_TEST((layout.nodes() == 4 && layout.tasks() == 7 && layout.distribution == "cyclic"));
  for (const char* bad : {"", "0", "-1", "2(x0)", "2(x999999999)", "a", "99999999"}) {
    BOOST_TEST(!Layout::parse(bad, ""), bad);
  }
  BOOST_TEST(number_ranges({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
}

BOOST_AUTO_TEST_CASE(site_options_keep_the_good_and_name_the_bad) {
  const auto site = SiteOptions::parse({"Default=WARN\r", "log=file", "prolog_safe=always"});
  BOOST_TEST((site.default_mode == Mode::Warn && site.always_prolog_safe && !site.syslog));
  BOOST_TEST((site.errors.size() == 1 && contains(site.errors[0], "\"log=file\"")));
}

BOOST_AUTO_TEST_CASE(a_prologs_unset_does_not_cancel_mpi_preload) {
  Environment env;
  env.set(handoff::hidden_preload, "user.so");
  env.set(handoff::extra_preload, "extra.so");
  restore_preload(env);
  BOOST_TEST(env.get("LD_PRELOAD") == "extra.so");
}

BOOST_AUTO_TEST_CASE(multi_prog) {
  const std::string text = "# 0 no\r\n 1,4-5\ta \\\n2 continued\n\n* b %t\r\n";
  BOOST_TEST(plugin::prefix_commands(text, "/a b") ==
             "# 0 no\r\n 1,4-5 /a\\ b\ta \\\n2 continued\n\n* /a\\ b b %t\r\n");
  BOOST_TEST(plugin::command_index(text, 5) == 0);
  BOOST_TEST(plugin::command_index(text, 2) == 1);
}

BOOST_AUTO_TEST_CASE(srun_options_as_getopt_takes_them) {
  const auto typed =
      plugin::SrunOptions::parse({"srun", "--mpi-check", "--mpi", "none", "--multi"});
  BOOST_TEST((typed.mpi == "none" && typed.multi_prog && !typed.external_launcher));
  BOOST_TEST(!plugin::SrunOptions::parse({"srun", "--m", "--", "--mem=1"}).multi_prog);
  BOOST_TEST(plugin::SrunOptions::parse({"srun", "a", ":", "--ign", "TERM"}).ignores_signals);
  BOOST_TEST(!plugin::SrunOptions::parse({"srun", "a", "--ignore-errors"}).ignores_signals);
}

BOOST_AUTO_TEST_CASE(srun_options_that_give_each_task_its_own_input) {
  const auto differs = [](const char* line) {
    return plugin::SrunOptions::parse(split(line, " ")).own_input;
  };
  for (const char* line : {"-i in.%t", "-iin.%4t", "--input=in.%N", "--input in.%n", "--inp=%t"}) {
    BOOST_TEST(differs(line), line);
  }
  for (const char* line : {"-i in", "--input=in.%j", "--input=%%t", "-o out.%t", "-i all -o %t"}) {
    BOOST_TEST(!differs(line), line);
  }
}

BOOST_AUTO_TEST_CASE(srun_options_that_keep_a_step_going) {
  const auto read = [](const char* line, const Words& variables = {}) {
    const auto options = plugin::SrunOptions::parse(split(line, " "), Environment(variables));
    return std::string(options.ignores_bad_exit ? "K" : "") + (options.no_kill ? "k" : "") +
           (options.pty ? "p" : "");
  };
  for (const char* line : {"-K0", "-lK0", "--kill-on-bad-exit=0", "--kill=0", "-K1 -K0"}) {
    BOOST_TEST(read(line) == "K", line);
  }
  for (const char* line : {"-k", "-lk", "--no-kill", "--no-k", "--no-kill=off -k"}) {
    BOOST_TEST(read(line) == "k", line);
  }
  for (const char* line : {"srun", "-K", "-K1", "-K0 -K", "--kill-on-bad-exit", "--no-kill=off",
                           "-k -koff", "-Jk", "-oK0", "--p", "--partition=k"}) {
    BOOST_TEST(read(line) == "", line);
  }
  BOOST_TEST(read("--pty") == "p");
  BOOST_TEST(read("srun", {"SLURM_KILL_BAD_EXIT=0", "SLURM_NO_KILL="}) == "Kk");
  BOOST_TEST(read("srun", {"SLURM_KILL_BAD_EXIT=1", "SLURM_NO_KILL=off"}) == "");
  BOOST_TEST(read("-K1 --no-kill=off", {"SLURM_KILL_BAD_EXIT=0", "SLURM_NO_KILL=1"}) == "");
}

BOOST_AUTO_TEST_CASE(each_program_of_a_multi_prog_file_has_one_first_rank) {
  const auto firsts = [](const std::string& text, size_t word) {
    std::vector<int> ranks;
    for (int rank = 0; rank < 12; ++rank) {
      if (plugin::is_first_of_its_program(text, rank, word)) ranks.push_back(rank);
    }
    return number_ranges(ranks);
  };
  const std::string text = "# 1 z\n3-4 a x\n0,2 b\r\n1 b y\n5 a\n* c\n";
  BOOST_TEST(firsts(text, 0) == "0,3,6");
  BOOST_TEST(firsts(plugin::prefix_commands(text, "/launcher"), 1) == "0,3,6");
  BOOST_TEST(firsts("0 a\n1 b\n2 c\n3 d\n4 e\n5 f\n6 g\n7 h\n8 i\n* j\n", 0) == "0-7");
}

BOOST_AUTO_TEST_SUITE_END()
