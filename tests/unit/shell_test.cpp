#include "check/program/shell.hpp"

#include <boost/test/unit_test.hpp>

#include "base/process.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;

namespace {

Environment known() {
  return Environment({"A=a b", "E=", "P= p ", "G=*", "HOME=/home/me"});
}

// "a b; c", with "?" for a word that cannot be known.
std::string commands_in(std::string_view text) {
  Words commands;
  for (const shell::Command& command : shell::parse(text)) {
    Words words;
    for (const shell::Word& word : command.words) {
      const auto expanded = word.expand(known());
      if (!expanded || !expanded->empty()) words.push_back(expanded ? shell_words(*expanded) : "?");
    }
    if (!words.empty()) commands.push_back(join(words, " "));
  }
  return join(commands, "; ");
}

template <typename Describe>
std::string each(std::string_view text, Describe describe) {
  Words descriptions;
  for (const shell::Command& command : shell::parse(text)) {
    descriptions.push_back(describe(command));
  }
  return join(descriptions, " ");
}

// Numbers become letters in the order in which they first come, and 0 becomes "-".
class Letters {
 public:
  std::string operator()(int number) {
    if (!has(seen_, number)) seen_.push_back(number);
    return {"-abcdefghij"[std::find(seen_.begin(), seen_.end(), number) - seen_.begin()]};
  }

 private:
  std::vector<int> seen_ = {0};
};

std::string branches(std::string_view text) {
  Letters letter;
  return each(text, [&](const shell::Command& command) { return letter(command.branch); });
}

std::string blocks(std::string_view text) {
  Letters letter;
  return each(text, [&](const shell::Command& command) {
    std::string path = "/";
    for (const shell::Block& block : command.blocks) {
      path += letter(block.number) + block.function;
      if (block.kind == shell::Block::Kind::Subshell) path += "()";
    }
    return path;
  });
}

std::string lasting(std::string_view text) {
  return each(text, [](const shell::Command& command) {
    Words made;
    for (const auto& [name, value] : shell::lasting_assignments(command)) {
      made.push_back(name + "=" + value.value(known()).value_or("?"));
    }
    return "[" + join(made, ",") + "]";
  });
}

std::string random_piece(Draw& draw) {
  const std::string odd = draw.text(4, "ab \t\n$`\\\"'#;&|()<>*?[]{},~=!");
  std::string piece;
  switch (draw.number(0, 4)) {
    case 0:
      for (const char letter : odd) piece += letter == '\'' ? "'\\''" : std::string{letter};
      return "'" + piece + "'";
    case 1:
      for (const char letter : odd) {
        if (contains("$`\\\"", {&letter, 1}) || draw.chance(10)) piece += '\\';
        if (contains("$`\\\"", {&letter, 1}) && draw.chance(20)) piece += "\n\\";
        piece += letter;
      }
      return "\"" + piece + draw.one_of({"", "", "$A", "${E}", "$G"}) + "\"";
    case 2:
      for (const char letter : odd) piece += {'\\', letter};
      return piece;
    case 3:
      return draw.one_of({"${A}", "${E}", "${P}", "$A.", "$'a b'", "$\"a $A\"", "\\\n"});
    default:
      return "a" + draw.text(3, "ab2-=:/#!%");
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shell_scripts)

BOOST_AUTO_TEST_CASE(words) {
  BOOST_TEST(commands_in("a $A \"$A\" x$E $E '' ~ ~/x a~ a#b # c") ==
             "a a b 'a b' x '' /home/me /home/me/x 'a~' 'a#b'");
  BOOST_TEST(commands_in("a $UNSET \"$@\" $G *.c f[12] {a,b} {1..3} ${A:-x} ~you $'\\'' $((1))") ==
             "a ? ? ? ? ? ? ? ? ? ? ?");
  BOOST_TEST(commands_in("[ -f {} ]") == "'[' -f '{}' ']'");
  BOOST_TEST(commands_in("a \\\r\n  b\r\n\r\nc\r\n") == "a b; c");
  BOOST_TEST(commands_in("A=1 B=(x y) a C=2; 1A=b; 'A=b'") == "a C=2; 1A=b; A=b");
}

BOOST_AUTO_TEST_CASE(redirections_are_no_words) {
  BOOST_TEST(commands_in("a 1 >x2>y -2>z 2>&1 3 <in &>all b <<<text |& c") == "a 1 -2 3 b; c");
  BOOST_TEST(commands_in("2>x a > >(b) <(c)") == "b; c; a ?");
  BOOST_TEST(commands_in("[[ a < b && ( c ) ]] >x && d") == "'[[' a '<' b c ']]'; d");
}

BOOST_AUTO_TEST_CASE(here_documents_are_no_commands) {
  const char* text = "a <<'E' | b <<-F\nsrun it's\n E\nE\n\tsrun\n\tF\nc";
  BOOST_TEST(commands_in(text) == "a; b; c");
  BOOST_TEST(shell::parse(text).at(0).redirections.at(0).written == "srun it's\n E\n");
  BOOST_TEST(commands_in("case a in a) b <<E ;;\nx) y\nE\nesac; c") == "case a; b; c");
}

BOOST_AUTO_TEST_CASE(substitutions) {
  BOOST_TEST(commands_in("a \"$(b \"it's )\" $(c))\" `d`; e") ==
             "c; b 'it'\\''s )' ?; d; a ? ?; e");
  BOOST_TEST(commands_in("A=$(\n # it's\n b\n)\nc ${A:-\"it's }\"} ${#A}; d") == "b; c ? ?; d");
  BOOST_TEST(each("a $(b); c", [](auto& one) { return one.is_substituted ? "yes" : "no"; }) ==
             "yes no no");
}

BOOST_AUTO_TEST_CASE(keywords_are_no_commands) {
  BOOST_TEST(commands_in("if ! a; then b fi; elif c; then d; else e; fi") == "a; b fi; c; d; e");
  BOOST_TEST(commands_in("case x in\n done|srun) a;; (b) c;& @(d|e)) f\nesac; g") ==
             "case x; a; c; f; g");
  BOOST_TEST(commands_in("for x do a; done; for ((;;)); do b; done") == "for x; a; for ?; b");
  BOOST_TEST(commands_in("f() { a; }; function g { b; }; function h ( ) ( c )") == "a; b; c");
  BOOST_TEST(commands_in("time { a; }; time b") == "time; a; time b");
}

BOOST_AUTO_TEST_CASE(lines) {
  BOOST_TEST(each("#!/bin/sh\n\na 'x\ny' \\\n z\nb <<E\n\nE\n>f\nA=$(\nc)",
                  [](auto& one) { return std::to_string(one.line); }) == "3 6 9 11 10");
}

BOOST_AUTO_TEST_CASE(what_always_runs) {
  BOOST_TEST(branches("a && b || c; d &&\n e | f\n g") == "- a a - b b -");
  BOOST_TEST(branches("if a; then b && c; else d; fi; e $(f); { g; }; (h)") == "a a a a - - - -");
  BOOST_TEST(branches("a && (b; c)\nd || { e; f; }\ng") == "- a a - b b -");
  BOOST_TEST(branches("f() (a); g()\n{ b; }; while c; do d $(e); done; h") == "a b c c c -");
  BOOST_TEST(branches("case a in done) b;; fi) c;; esac; d") == "a a a -");
}

BOOST_AUTO_TEST_CASE(each_arm_is_a_block) {
  BOOST_TEST(blocks("if a; then b; elif c; then d; else e; fi; f") == "/a /a /b /b /c /");
  BOOST_TEST(blocks("(a && b && c || d) & e $(f)") == "/a() /a()b /a()b /a()c /d() /");
  BOOST_TEST(blocks("run() { a; case b in c) d;; e) f;; esac; }") == "/arun /arunb /arunb /arunc");
}

BOOST_AUTO_TEST_CASE(assignments) {
  BOOST_TEST(lasting("X=$A Y=; X=1 a; export X=~/a:~ \"Y=2\" Z") ==
             "[X=a b,Y=] [] [X=/home/me/a:/home/me,Y=2]");
  BOOST_TEST(lasting("A+=c; A[1]=c; A=(c); A=$UNSET") == "[A=a bc] [A=?] [A=?] [A=?]");
}

BOOST_AUTO_TEST_CASE(random_words_come_back_as_bash_reads_them) {
  Draw draw;
  std::string script;
  for (int line = 0; line < trials(1000); ++line) {
    script += "printf '<%s>' start";
    for (int count = draw.number(1, 12); count > 0; --count) {
      script += (count % 3 == 0 || draw.chance(20) ? " " : "") + random_piece(draw);
    }
    script += draw.one_of({"\n", ";", " # it's\n", " 2>&1\n", " &&\n"});
  }
  script += "printf '<%s>' end";
  std::string ours;
  for (const shell::Command& command : shell::parse(script)) {
    for (size_t index = 2; index < command.words.size(); ++index) {
      for (const std::string& word : command.words[index].expand(known()).value_or(Words{"??"})) {
        ours += "<" + word + ">";
      }
    }
  }
  const std::string theirs = capture({"/bin/bash", "--norc", "-c", script}, known(), 60000).output;
  const size_t same =
      std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end()).first - ours.begin();
  const size_t from = same - std::min<size_t>(same, 40);
  BOOST_TEST(ours.substr(from, 80) == theirs.substr(from, 80));
  BOOST_TEST(ends_with(ours, "<end>"));
}

BOOST_AUTO_TEST_CASE(any_text_is_read_to_an_end) {
  Draw draw;
  for (int trial = 0; trial < trials(5000); ++trial) {
    std::string text;
    for (int count = draw.number(0, 12); count > 0; --count) {
      text += draw.text(3, std::string_view("a2 \n\r$`\\\"'#;&|()<>{}~=-\0\xff", 25));
      text += draw.one_of({"", "", "", " if ", " fi ", "case a in ", "[[ ", "<<a", "function "});
    }
    for (const shell::Command& command : shell::parse(text)) {
      BOOST_REQUIRE(command.line <= std::count(text.begin(), text.end(), '\n') + 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(deep_nesting_is_cut_short) {
  for (const char* opener : {"$(", "( a;", "if a; then ", "\"${"}) {
    std::string text;
    for (int level = 0; level < 20000; ++level) text += opener;
    BOOST_TEST(shell::parse(text).size() < 40);
  }
}

BOOST_AUTO_TEST_SUITE_END()
