#include "tests/simulation/scenario.hpp"

#include "tests/unit/draw.hpp"

namespace mpicheck::simulation {
namespace {

using Kind = Move::Kind;

class Author {
 public:
  explicit Author(unsigned seed) : draw_(seed) {}

  Scenario write() {
    lay_out();
    choose_options();
    choose_needs();
    for (int left = draw_.one_of({1, 1, 1, 2}); left > 0; --left) add_program();
    for (int left = draw_.one_of({0, 0, 1, 1, 2}); left > 0; --left) add_mishap();
    for (int left = draw_.one_of({0, 0, 1, 1, 2, 3}); left > 0; --left) add_trouble();
    if (draw_.chance(25)) suspend();
    const bool is_wrapped =
        !it_.mixed && !it_.terminal && it_.task_count() > 1 &&
        !any(it_.tasks, [](const TaskPlan& task) { return task.need != Need::Either; });
    it_.refuses_on_call = is_wrapped && draw_.chance(20);
    return std::move(it_);
  }

 private:
  int any_rank() { return draw_.number(0, it_.task_count() - 1); }
  size_t any_move(size_t first) {
    return draw_.number(static_cast<int>(first), static_cast<int>(it_.script.size()) - 1);
  }
  // Most races are near the start.
  Time moment() { return draw_.number(0, draw_.one_of({60, 400, 1500, 6000})); }
  Time duration() {
    return draw_.number(1, draw_.one_of({500, 3000, it_.timeout() / 2, 2 * it_.timeout()}));
  }

  void lay_out() {
    it_.nodes.resize(draw_.number(1, draw_.one_of({3, 6, 12})));
    const int most = draw_.number(1, 3);
    std::vector<int> homes;
    for (int node = 0; node < it_.node_count(); ++node) {
      homes.insert(homes.end(), draw_.number(1, most), node);
    }
    const int last = static_cast<int>(homes.size()) - 1;
    for (int rank = draw_.chance(30) ? 1 : last; rank < last; ++rank) {
      std::swap(homes[rank], homes[draw_.number(rank, last)]);
    }
    for (const int node : homes) {
      it_.nodes[node].ranks.push_back(it_.task_count());
      it_.tasks.emplace_back().node = node;
      it_.tasks.back().launch = draw_.number(0, 30);
    }
  }

  void choose_options() {
    it_.settings.timeout_seconds = draw_.chance(1) ? 300 : draw_.one_of({16, 20, 30});
    it_.settings.fanout = draw_.number(2, 3);
    if (it_.node_count() > 1 && draw_.chance(10)) it_.reach = Reach::Doubtful;
    it_.terminal = draw_.chance(10);
    it_.shell = it_.terminal && draw_.chance(60);
    it_.mixed = !it_.terminal && it_.task_count() > 1 && draw_.chance(25);
    it_.keeps_going = draw_.chance(25);
    it_.has_findings = draw_.chance(50);
    it_.wants_roster = draw_.chance(30);
    it_.latency = draw_.one_of({1, 1, 2, 30, 300});
    it_.epilog = draw_.one_of({2, 2, 100, 1500});
  }

  Need any_need() {
    if (draw_.chance(65)) return draw_.one_of({Need::Either, Need::Bridge});
    return draw_.one_of({Need::Nothing, Need::Any, Need::Unknown, Need::Slurm, Need::Refusal});
  }

  void choose_needs() {
    const Need usual = it_.terminal ? Need::Either : any_need();
    const Need other = any_need();
    const Protocol protocol = draw_.one_of({Protocol::Wire, Protocol::Pmix});
    const bool calls_pmi = usual > Need::Either || it_.terminal || draw_.chance(70);
    const bool two_flavors = it_.mixed && draw_.chance(15);
    // The same command can find other libraries on one node.
    const int odd_node = !it_.terminal && draw_.chance(10) ? it_.tasks[any_rank()].node : -1;
    for (TaskPlan& task : it_.tasks) {
      const bool is_odd = it_.mixed ? draw_.chance(35) : task.node == odd_node;
      task.need = is_odd ? other : usual;
      task.calls_pmi = calls_pmi && task.need != Need::Nothing;
      task.calls_pmi &= !it_.shell || &task == it_.tasks.data();
      task.protocol = protocol;
      if (two_flavors && is_odd) task.protocol = draw_.one_of({Protocol::Wire, Protocol::Pmix});
    }
    only_pmix_ = protocol == Protocol::Pmix && !two_flavors;
  }

  void add_fence() {
    // The hub cuts a result of over 16 KiB into pieces of about 256 KiB.
    const size_t total = draw_.chance(2) ? 700 << 10 : draw_.chance(25) ? 18 << 10 : 0;
    it_.script.push_back({Kind::Fence, {}, 0, total / it_.nodes.size()});
  }

  void add_subset_fence() {
    std::vector<int> ranks;
    for (int rank = 0; rank < it_.task_count(); ++rank) {
      if (draw_.chance(40)) ranks.push_back(rank);
    }
    if (ranks.empty() || ranks.size() == it_.tasks.size()) return add_fence();
    it_.script.push_back({Kind::Fence, ranks});
  }

  void add_program() {
    last_program_ = it_.script.size();
    it_.script.push_back({Kind::Init});
    add_fence();
    const bool pmix = only_pmix_ && !it_.is_solitary();
    for (int left = draw_.number(0, 4); left > 0; --left) {
      const int choice = draw_.number(0, 3);
      if (choice == 0) add_fence();
      if (choice == 1) it_.script.push_back({Kind::Talk});
      if (choice == 2 && pmix) add_subset_fence();
      if (choice == 3) {
        it_.script.push_back({pmix ? Kind::Fetch : Kind::Publish, {any_rank()}, any_rank()});
      }
    }
    if (draw_.chance(60)) add_fence();
    it_.script.push_back({Kind::Finalize});
  }

  void add_mishap() {
    TaskPlan& task = it_.tasks[it_.shell && draw_.chance(70) ? 0 : any_rank()];
    task.mishap =
        draw_.one_of({Mishap::DiesInProlog, Mishap::Killed, Mishap::Aborts, Mishap::Crashes,
                      Mishap::CrashesBehindScript, Mishap::Quits, Mishap::StartsTwice});
    // Only a process that is a world of its own can be followed by another after a bad end.
    task.mishap_before = any_move(it_.is_solitary() ? 1 : last_program_ + 1);
    task.killed_at = task.mishap == Mishap::Killed ? task.launch + moment() : never;
  }

  void add_trouble() {
    TaskPlan& task = it_.tasks[any_rank()];
    NodePlan& node = it_.nodes[task.node];
    const int choice = draw_.number(0, 19);
    const Time from = draw_.chance(20) ? 0 : moment();
    const Time length = duration();
    if (choice < 2) {
      task.launch += length;
    } else if (choice < 4) {
      for (const int rank : node.ranks) it_.tasks[rank].launch += length;
    } else if (choice < 6) {
      task.slow_before = any_move(0);
    } else if (choice < 9) {
      for (int left = draw_.number(1, 6); left > 0; --left) {
        const Time at = moment();
        node.outages.push_back({Outage::Kind::Reset, at, at});
      }
    } else if (choice < 14) {
      const auto kind = draw_.chance(70) ? Outage::Kind::Blocked : Outage::Kind::Refused;
      node.outages.push_back({kind, from, draw_.chance(25) ? never : from + length});
    } else if (choice < 16) {
      for (NodePlan& child : it_.nodes) child.feed_breaks_at = draw_.chance(50) ? moment() : never;
    } else if (choice < 19 || draw_.chance(50)) {
      node.fate = draw_.one_of({Fate::HasNoAgent, Fate::Dies, Fate::AgentKilled, Fate::AgentFails});
      node.fate_at = from;
    } else {
      it_.hub_dies_at = from;
    }
  }

  void suspend() {
    const Time from = draw_.chance(70) ? moment() : duration();
    it_.suspension = {from, from + duration(), draw_.chance(70), draw_.chance(50)};
  }

  Draw draw_;
  Scenario it_;
  bool only_pmix_ = false;
  size_t last_program_ = 0;
};

}  // namespace

Scenario Scenario::from(unsigned seed) {
  return Author(seed).write();
}

}  // namespace mpicheck::simulation
