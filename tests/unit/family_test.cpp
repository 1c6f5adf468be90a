#include <boost/test/unit_test.hpp>

#include "pmishim/rules/family/meetings.hpp"
#include "pmishim/rules/family/placement.hpp"
#include "pmishim/rules/names.hpp"
#include "pmishim/rules/node/brood.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;
using namespace mpicheck::exchange;
using namespace mpicheck::rules;

namespace {

// One process that has spawned one step.
struct Parent : Brood::Port {
  Brood brood{*this};
  std::vector<std::optional<World>> answers;
  int dismissals = 0;
  int endings = 0;

  Parent() {
    brood.adopt(1, {1, 0, "child", true, [this](auto world) { answers.push_back(world); }});
  }
  void notice(Message /*message*/) override {}
  void dismiss(Serial /*serial*/) override { ++dismissals; }
  void end_parent(ProcessId /*spawner*/, const Mishap& /*mishap*/) override { ++endings; }
  void pass(delay::Ticks ticks) {
    while (ticks-- > 0) brood.tick();
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(family)

BOOST_AUTO_TEST_CASE(children_take_free_slots_first_and_never_more_than_a_node_has) {
  Draw draw;
  for (int trial = 0; trial < trials(3000); ++trial) {
    const int nodes = draw.number(1, 6);
    RoomQuestion question{{"n[1-" + std::to_string(nodes) + "]"}, {{draw.number(1, 12)}}};
    Allocation& job = question.allocation;
    job.cpus_per_task = draw.number(1, 3);
    std::vector<int> load;
    int vacant = 0;
    int cpus = 0;
    for (int node = 0; node < nodes; ++node) {
      cpus += job.cpus.emplace_back(draw.number(1, 6));
      vacant += std::max(job.slots_on(node) - load.emplace_back(draw.number(0, 5)), 0);
    }
    const int count = question.demands[0].count;
    const Placement placement = place(question, load);
    BOOST_REQUIRE_EQUAL(placement.refusal.empty(), count <= cpus);
    if (!placement.refusal.empty()) continue;
    BOOST_REQUIRE_EQUAL(placement.nodes.size(), count);
    int on_vacant = 0;
    for (int node = 0; node < nodes; ++node) {
      const auto taken =
          static_cast<int>(std::count(placement.nodes.begin(), placement.nodes.end(), node));
      BOOST_REQUIRE(taken <= job.cpus[node]);
      on_vacant += std::clamp(job.slots_on(node) - load[node], 0, taken);
    }
    BOOST_REQUIRE_EQUAL(on_vacant, std::min(count, vacant));
  }
}

BOOST_AUTO_TEST_CASE(a_meeting_waits_for_every_world_and_fails_without_a_member) {
  Meetings meetings;
  std::vector<Answer> answers;
  const auto arrive = [&](World world, int own_members, const char* bytes) {
    meetings.arrive(world, {"connect", {{0, Member::every_rank}, {7, 1}}, own_members, 1, bytes},
                    [&](const Answer& answer) { answers.push_back(answer); });
  };
  arrive(0, 2, "a");
  arrive(7, 1, "b");
  BOOST_TEST(answers.empty());
  arrive(0, 2, "c");
  BOOST_TEST((answers == std::vector<Answer>(3, encode(Meeting{1, "abc"}))));
  arrive(7, 1, "");
  meetings.give_up_on([](const Member& member) { return member.world == 0; });
  BOOST_TEST((answers.size() == 4 && !answers.back()));
}

BOOST_AUTO_TEST_CASE(a_step_takes_only_its_own_names_with_it) {
  using Verb = NameQuestion::Verb;
  Names names;
  names.answer({Verb::Publish, "parent", "p"}, 0);
  names.answer({Verb::Publish, "child", "c"}, 1);
  names.forget(1);
  BOOST_TEST(
      (names.answer({Verb::Lookup, "parent"}) == "p" && !names.answer({Verb::Lookup, "child"})));
}

BOOST_AUTO_TEST_CASE(a_child_outlives_only_a_parent_that_has_finalized) {
  for (const bool finalizes : {true, false}) {
    Parent parent;
    parent.brood.hear({1, 7});
    if (finalizes) parent.brood.finalize(1);
    parent.brood.hang_up(1);
    parent.pass(delay::left_alone - 1);
    BOOST_TEST(parent.dismissals == 0);
    parent.pass(1);
    BOOST_TEST(parent.dismissals == (finalizes ? 0 : 1));
  }
}

BOOST_AUTO_TEST_CASE(in_any_order_a_spawn_is_answered_once_and_a_failed_one_spares_the_parent) {
  Draw draw;
  for (int trial = 0; trial < trials(5000); ++trial) {
    Parent parent;
    Brood& brood = parent.brood;
    for (int event = draw.number(0, 6); event > 0; --event) {
      const int kind = draw.number(0, 5);
      if (kind == 0) brood.hear({1, 7});
      if (kind == 1) brood.hear({1, 7, Mishap{{}, 1, draw.one_of({0, delay::left_alone})}});
      if (kind == 2) brood.finalize(1);
      if (kind == 3) brood.hang_up(1);
      if (kind == 4) brood.crash(0);
      if (kind == 5) parent.pass(draw.number(1, delay::left_alone));
    }
    brood.bury(1, draw.one_of({0, 256, 9}), draw.chance(50));
    parent.pass(delay::left_alone);
    BOOST_REQUIRE((parent.answers.size() == 1 && parent.dismissals <= 1));
    BOOST_REQUIRE(parent.endings <= (parent.answers[0] ? 1 : 0));
    BOOST_REQUIRE((!brood.any_run() && !brood.needs_ticks()));
  }
}

BOOST_AUTO_TEST_SUITE_END()
