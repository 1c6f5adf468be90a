// Runs the real rules of the nodes and the hub through seeded schedules, with a fake clock and
// network. Usage: schedules COUNT, or schedules --seed SEED to see one schedule event by event.
#include <cstdio>

#include "tests/simulation/host.hpp"

namespace mpicheck::simulation {

void Truth::log(const std::string& who, const std::string& what) const {
  if (verbose) std::printf("%7d %s: %s\n", clock.now(), who.c_str(), what.c_str());
}

namespace {

constexpr unsigned long_run = 2000;

// A long run that never meets one of these proves nothing about it.
constexpr std::array must_be_seen = {"reason refusal",
                                     "refusal at a call",
                                     "reason abort",
                                     "reason hopeless",
                                     "reason fault",
                                     "ended by a node",
                                     "evident doom",
                                     "healthy",
                                     "healthy despite an outage",
                                     "healthy despite a long suspension",
                                     "healthy shell",
                                     "without PMI",
                                     "hang inside MPI",
                                     "message rank-left",
                                     "message waiting",
                                     "message node-lost",
                                     "message split-world",
                                     "message mixed-flavors",
                                     "message second-process",
                                     "death in a prolog",
                                     "no agent",
                                     "never started",
                                     "dead node",
                                     "killed agent",
                                     "failed agent",
                                     "dead hub",
                                     "lost frame",
                                     "blocked call",
                                     "refused call",
                                     "link made again",
                                     "piece from a parent",
                                     "later piece from a parent",
                                     "subset fence",
                                     "fetched data",
                                     "published name",
                                     "finding repeated by a deaf hub",
                                     "second program",
                                     "crash behind a script",
                                     "bad end in a world of one"};

void describe(const Scenario& plan) {
  std::printf("timeout %d, latency %d, epilog %d, reach %d, mixed %d, pty %d, shell %d, -K0 %d\n",
              plan.timeout(), plan.latency, plan.epilog, static_cast<int>(plan.reach), plan.mixed,
              plan.terminal, plan.shell, plan.keeps_going);
  const Suspension& pause = plan.suspension;
  if (pause.from != never) {
    std::printf("suspended from %d to %d, agents %d, hub %d\n", pause.from, pause.until,
                pause.stops_agents, pause.stops_hub);
  }
  for (int node = 0; node < plan.node_count(); ++node) {
    for (const Outage& outage : plan.nodes[node].outages) {
      std::printf("n%d: outage of kind %d from %d to %d\n", node, static_cast<int>(outage.kind),
                  outage.from, outage.until);
    }
    for (const int rank : plan.nodes[node].ranks) {
      const TaskPlan& task = plan.tasks[rank];
      std::printf("n%d: rank %d at %d needs %s, protocol %d, mishap %d before move %zu\n", node,
                  rank, task.launch, describe(task.need), static_cast<int>(task.protocol),
                  static_cast<int>(task.mishap), task.mishap_before);
    }
  }
  constexpr std::array names = {"init", "fence", "publish", "fetch", "talk", "finalize"};
  for (size_t index = 0; index < plan.script.size(); ++index) {
    const Move& move = plan.script[index];
    std::printf("move %zu: %s %s\n", index, names.at(static_cast<size_t>(move.kind)),
                number_ranges(move.ranks).c_str());
  }
}

void note_kind_of_step(Truth& truth, bool healthy) {
  const Scenario& plan = truth.plan;
  if (!any(plan.tasks, [](auto& task) { return task.calls_pmi; })) truth.seen.insert("without PMI");
  if (!healthy || !plan.tasks[0].calls_pmi || truth.ranks[0].server != exchange::Choice::Bridge) {
    return;
  }
  truth.seen.insert(plan.shell ? "healthy shell" : "healthy");
  if (truth.seen.count("blocked call") > 0) truth.seen.insert("healthy despite an outage");
  if (truth.clock.now() - truth.clock.awake_since(0) > plan.timeout()) {
    truth.seen.insert("healthy despite a long suspension");
  }
}

std::set<std::string> run(unsigned seed, bool verbose) {
  const Scenario plan = Scenario::from(seed);
  if (verbose) describe(plan);
  Truth truth(plan, seed);
  truth.verbose = verbose;
  Oracle oracle(truth);
  std::deque<Host> hosts;
  Network network(truth, oracle,
                  [&](int node, const auto& callback) { hosts[node].in_agent(callback); });
  for (int node = 0; node < plan.node_count(); ++node) {
    hosts.emplace_back(truth, oracle, network, hosts, node);
  }
  // Longer than any delay of the scenario, and a timeout after it.
  const Time patience = 8 * plan.timeout();
  Time last_change = 0;
  while (!truth.killed_for && truth.ranks_ended < plan.task_count()) {
    if (!truth.clock.step() || truth.clock.awake_since(last_change) > patience) {
      oracle.step_hangs();
      truth.seen.insert("hang inside MPI");
      return std::move(truth.seen);
    }
    if (truth.changed) last_change = truth.clock.now();
    oracle.after_event();
  }
  if (!truth.killed_for) {
    // srun ends when Slurm has told it of the last task, which gives the last frames time.
    const Time end = truth.clock.now() + plan.epilog + 2 * plan.latency;
    while (truth.clock.now() <= end && !truth.killed_for && truth.clock.step()) {
    }
    oracle.step_is_over();
  }
  network.finish();
  note_kind_of_step(truth, oracle.is_healthy());
  return std::move(truth.seen);
}

bool run_many(unsigned count, const char* program) {
  std::map<std::string, int> seen;
  std::map<std::string, int> failures;
  for (unsigned seed = 1; seed <= count; ++seed) {
    try {
      for (const std::string& thing : run(seed, false)) ++seen[thing];
    } catch (const std::exception& error) {
      if (++failures[error.what()] > 3) continue;
      std::printf("FAILED: %s; see %s --seed %u\n", error.what(), program, seed);
    }
  }
  for (const char* thing : must_be_seen) {
    std::printf("%6d %s\n", seen[thing], thing);
    if (seen[thing] > 0 || count < long_run) continue;
    ++failures[std::string("no schedule reached: ") + thing];
  }
  for (const auto& [what, times] : failures) {
    std::printf("FAILED %d times: %s\n", times, what.c_str());
  }
  return failures.empty();
}

}  // namespace
}  // namespace mpicheck::simulation

int main(int argc, char** argv) try {
  using namespace mpicheck;
  const Words words(argv + 1, argv + argc);
  const auto number = to_number<unsigned>(words.empty() ? "" : words.back());
  if (!number) throw std::runtime_error("usage: schedules COUNT | --seed SEED");
  if (words[0] != "--seed") return simulation::run_many(*number, argv[0]) ? 0 : 1;
  simulation::run(*number, true);
  return 0;
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}
