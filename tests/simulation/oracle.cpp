#include "tests/simulation/oracle.hpp"

#include "tests/simulation/health.hpp"

namespace mpicheck::simulation {
namespace {

using exchange::Choice;
using Is = RankTruth::Is;
using Agent = NodeTruth::Agent;

// The promised numbers stand here again, so that a change to the delays cannot go unnoticed.
constexpr Time to_end_a_hopeless_wait = 2000;
constexpr Time to_start_without_mpi = 400;
constexpr Time to_start_with_mpi = 10000;
constexpr Time to_leave_the_hub_to_refuse = 1200;

constexpr Time between_looks = 50;

template <typename Test>
bool any_below(int count, Test test) {
  for (int number = 0; number < count; ++number) {
    if (test(number)) return true;
  }
  return false;
}

bool is_out(const NodeTruth& node) {
  return node.agent > Agent::Runs;
}

}  // namespace

Oracle::Oracle(Truth& truth)
    : truth_(truth),
      plan_(truth.plan),
      healthy_(simulation::is_healthy(plan_)),
      network_is_sound_(has_sound_network(plan_)) {}

// Whether it is past the first fence of its program.
bool Oracle::has_fenced(int rank) const {
  const size_t move = truth_.ranks[rank].move;
  const auto is_init = [this](size_t at) {
    return at < plan_.script.size() && plan_.script[at].kind == Move::Kind::Init;
  };
  return !is_init(move) && !is_init(move - 1);
}

// Doom is evident where an agent can know of it, which starts the two seconds.
bool Oracle::is_gone(int rank, Doom doom) const {
  const RankTruth& it = truth_.ranks[rank];
  if (doom == Doom::Real && it.server == Choice::Slurm) return true;
  // Before its first fence, the task's next program can still take the place of one that left.
  return it.is == Is::Ended || (it.left_mpi && (has_fenced(rank) || doom == Doom::Real));
}

// Whether the node can never do its part in a fence.
bool Oracle::node_withholds(int node, size_t move, Doom doom) const {
  const NodeTruth& host = truth_.nodes[node];
  std::vector<int> ranks;
  for (const int rank : plan_.nodes[node].ranks) {
    if (plan_.script[move].involves(rank)) ranks.push_back(rank);
  }
  if (ranks.empty() || (doom == Doom::Evident && host.agent == Agent::NotYet)) return false;
  // MPI cannot start without a rank's data, whether or not libpmix ends the first fence.
  const auto data_is_lost = [this](int rank) {
    const RankTruth& it = truth_.ranks[rank];
    return (it.written_off || it.recounted) && !has_fenced(rank);
  };
  if (doom == Doom::Real && any(ranks, data_is_lost)) return true;
  if (host.put_before.count(move) > 0) return doom == Doom::Real && host.unheard;
  if (is_out(host) || !any(ranks, [&](int rank) { return !is_gone(rank, doom); })) return true;
  return any(ranks, [&](int rank) {
    const RankTruth& it = truth_.ranks[rank];
    const bool is_spared = it.written_off || (doom == Doom::Evident && it.recounted);
    return is_gone(rank, doom) && it.fenced_up_to <= move && !is_spared;
  });
}

// A PMIx client is in MPI_Init from its greeting to the end of its first fence.
bool Oracle::waits(int rank) const {
  const RankTruth& it = truth_.ranks[rank];
  return it.is == Is::InCall || (it.is == Is::Computing && it.inside_mpi && !has_fenced(rank));
}

bool Oracle::is_doomed(int rank, Doom doom) const {
  const RankTruth& it = truth_.ranks[rank];
  if (!waits(rank) || it.alone || plan_.shell) return false;
  if (doom == Doom::Evident && it.is != Is::InCall) return false;
  const Move::Kind kind = plan_.script[it.move].kind;
  const TaskPlan& task = plan_.tasks[rank];
  if (kind == Move::Kind::Fetch) return false;  // it fails, and the rank goes on
  if (kind == Move::Kind::Publish) return false;
  // MPI_Init is its first call and the fence after it.
  const size_t fence = it.move + (kind == Move::Kind::Init ? 1 : 0);
  if (doom == Doom::Evident) {
    if (kind == Move::Kind::Init) {
      return !plan_.terminal &&
             any(truth_.nodes, [](const NodeTruth& node) { return node.agent == Agent::None; });
    }
    // libpmix tells of a fence only when the node's ranks are all in it.
    if (task.protocol == Protocol::Pmix && truth_.nodes[task.node].put_before.count(fence) == 0) {
      return plan_.script[fence - 1].kind == Move::Kind::Init &&
             node_withholds(task.node, fence, doom);
    }
  }
  return any_below(plan_.node_count(), [&](int node) { return node_withholds(node, fence, doom); });
}

bool Oracle::was_cut_off(int node) const {
  const NodeTruth& host = truth_.nodes[node];
  // A node counts from the tick before, and learns of a new connection a little after the hub.
  const Time enough = plan_.timeout() - tick;
  const bool just_back = truth_.clock.awake_since(host.last_cut_ended) <= plan_.latency;
  return (just_back && host.last_cut >= enough) ||
         (host.cut_off_since != never && truth_.clock.awake_since(host.cut_off_since) >= enough);
}

bool Oracle::times_out(int rank) const {
  const RankTruth& it = truth_.ranks[rank];
  if (it.is != Is::InCall) return false;
  if (truth_.hub_is_dead || was_cut_off(plan_.tasks[rank].node)) return true;
  const Move& move = plan_.script[it.move];
  if (move.kind == Move::Kind::Publish || plan_.is_solitary()) return false;
  if (move.kind == Move::Kind::Fetch) return was_cut_off(plan_.tasks[move.other].node);
  return any_below(plan_.task_count(), [&](int other) {
    return move.involves(other) && was_cut_off(plan_.tasks[other].node);
  });
}

bool Oracle::has_two_flavors() const {
  const auto is_used = [this](Protocol protocol) {
    return any_below(plan_.task_count(), [&](int rank) {
      return (truth_.ranks[rank].has_process || truth_.ranks[rank].move > 0) &&
             plan_.tasks[rank].protocol == protocol;
    });
  };
  return is_used(Protocol::Wire) && is_used(Protocol::Pmix);
}

bool Oracle::some_wait_is_hopeless() const {
  return any_below(plan_.task_count(), [this](int rank) {
    if (waits(rank) && has_two_flavors()) return true;
    return truth_.ranks[rank].started_twice || is_doomed(rank, Doom::Real) || times_out(rank);
  });
}

// The hub may already have decided, or not hear of it in time.
void Oracle::waiter_goes() {
  if (some_wait_is_hopeless()) last_hopeless_ = truth_.clock.now();
}

bool Oracle::refusal_was_asked() const {
  return any_below(plan_.task_count(), [this](int rank) {
    const TaskPlan& task = plan_.tasks[rank];
    if (truth_.ranks[rank].asked_at == never) return false;
    const auto is_on_slurm = [this](int other) {
      return truth_.ranks[other].server == Choice::Slurm &&
             plan_.tasks[other].need != Need::Nothing;
    };
    if (plan_.refuses_on_call && truth_.ranks[rank].has_called) return true;
    return task.need == Need::Refusal ||
           (task.need == Need::Bridge && any_below(plan_.task_count(), is_on_slurm));
  });
}

void Oracle::task_starts(int rank) const {
  const TaskPlan& task = plan_.tasks[rank];
  require(task.need != Need::Refusal, "a task started that was to be refused");
  require(task.need != Need::Bridge || truth_.ranks[rank].server == Choice::Bridge,
          "a task started on a server that it cannot use");
  const bool near_mpi = any(plan_.nodes[task.node].ranks, [this](int other) {
    return plan_.tasks[other].need == Need::Slurm || plan_.tasks[other].need == Need::Unknown;
  });
  Time allowed = near_mpi ? to_start_with_mpi : to_start_without_mpi;
  if (task.need == Need::Nothing) allowed = 0;
  // The ticks of an agent that is not stopped keep their beat through a suspension.
  if (allowed > 0 && plan_.suspension.from <= truth_.clock.now()) allowed += tick;
  require(truth_.clock.awake_since(truth_.ranks[rank].asked_at) <= allowed, "a task started late");
}

void Oracle::task_is_refused() const {
  require(refusal_was_asked(), "a task was refused for no reason");
  require(any(truth_.said, [](const Message& one) { return one.action == Action::Refused; }),
          "a task was refused without a word");
}

void Oracle::fence_ends(size_t move, const std::string& data) const {
  require(!plan_.refuses_on_call, "a program that was to be refused got through a fence");
  size_t size = 0;
  for (int node = 0; node < plan_.node_count(); ++node) {
    const auto is_member = [&](int rank) { return plan_.script[move].involves(rank); };
    if (!any(plan_.nodes[node].ranks, is_member)) continue;
    const auto part = truth_.nodes[node].put_before.find(move);
    require(part != truth_.nodes[node].put_before.end(), "a fence ended before a node came");
    require(contains(data, part->second), "a fence lacks a node's data");
    size += part->second.size();
  }
  require(size == data.size(), "a fence gave more data than was put");
}

// It cannot know that the hub has spoken, but with other nodes it first leaves the hub time to end
// the step.
bool Oracle::a_cut_off_node_may_refuse() const {
  return any_below(plan_.task_count(), [this](int rank) {
    const TaskPlan& task = plan_.tasks[rank];
    const Time asked_at = std::min(truth_.ranks[rank].asked_at, truth_.clock.now());
    const bool has_waited = truth_.clock.awake_since(asked_at) >= to_leave_the_hub_to_refuse;
    const bool was_cut = !plan_.nodes[task.node].outages.empty() || truth_.hub_is_dead;
    return (task.need >= Need::Bridge || plan_.refuses_on_call) && was_cut &&
           (has_waited || plan_.node_count() == 1);
  });
}

void Oracle::hear(const Message& message) {
  truth_.log("stderr", message.sentence);
  truth_.seen.insert("message " + std::string(id_of(message.kind)));
  const auto was_said = [this](Action action) {
    return any(truth_.said, [action](const Message& one) { return one.action == action; });
  };
  if (message.action == Action::EndedStep || message.action == Action::Refused) {
    // A hub that dies between its refusal and the kill leaves the nodes to end the step.
    const bool follows_refusal =
        message.action == Action::EndedStep && was_said(Action::Refused) && !truth_.hub_is_dead;
    require(!was_said(Action::EndedStep) && !follows_refusal, "a second message ends the step");
  }
  if (add_if_new(truth_.said, message)) return;
  if (message.action == Action::Refused && a_cut_off_node_may_refuse()) {
    return require(truth_.seen.insert("refusal repeated by a cut-off node").second,
                   "a refusal came three times");
  }
  // A hub that cannot hear from the first node must either repeat a finding or risk losing it.
  const bool in_flight = truth_.clock.awake_since(truth_.first_findings_at) <= plan_.latency;
  const bool is_deaf = !truth_.hub_knows_first_findings &&
                       (in_flight || !network_is_sound_ || truth_.nodes[0].unheard ||
                        plan_.nodes[0].fate != Fate::Lives);
  Messages& firsts = truth_.first_findings;
  const auto first = std::find_if(firsts.begin(), firsts.end(),
                                  [&](const Message& one) { return says_the_same(one, message); });
  require(is_deaf && first != firsts.end(), "a message came twice");
  firsts.erase(first);
  truth_.seen.insert("finding repeated by a deaf hub");
}

void Oracle::step_is_killed(Reason reason) {
  require(!healthy_, "a healthy step was ended");
  require(reason == Reason::Refusal ||
              any(plan_.tasks, [](const TaskPlan& task) { return task.calls_pmi; }),
          "a step without PMI was ended");
  const auto is_told = [&](const Message& one) {
    return one.action == (reason == Reason::Refusal ? Action::Refused : Action::EndedStep);
  };
  require(any(truth_.said, is_told), "the step was ended without a word");
  const auto in_a_world = [this](bool RankTruth::*deed) {
    return !plan_.is_solitary() &&
           any(truth_.ranks, [&](auto& it) { return it.*deed && !it.alone; });
  };
  switch (reason) {
    case Reason::Refusal:
      truth_.seen.insert(plan_.refuses_on_call ? "refusal at a call" : "reason refusal");
      require(refusal_was_asked(), "ended for a refusal that nobody asked for");
      break;
    case Reason::Abort:
      truth_.seen.insert("reason abort");
      require(in_a_world(&RankTruth::aborted), "ended for an abort that was none");
      break;
    case Reason::Hopeless:
      truth_.seen.insert("reason hopeless");
      require(some_wait_is_hopeless() ||
                  (last_hopeless_ &&
                   truth_.clock.awake_since(*last_hopeless_) <= to_end_a_hopeless_wait),
              "ended for a wait that is not hopeless");
      break;
    case Reason::Fault:
      truth_.seen.insert("reason fault");
      require(!plan_.keeps_going && in_a_world(&RankTruth::faulted), "ended for no fault");
  }
  truth_.killed_for = reason;
}

void Oracle::after_event() {
  if (!std::exchange(truth_.changed, false) || !network_is_sound_ || healthy_) return;
  if (!std::exchange(will_look_, true)) {
    truth_.clock.after(between_looks, Actor::Nature, [this] { look_for_doom(); });
  }
}

void Oracle::look_for_doom() {
  will_look_ = false;
  if (!any_below(plan_.task_count(), [this](int rank) { return is_doomed(rank, Doom::Evident); })) {
    doomed_since_ = never;
    return;
  }
  truth_.seen.insert("evident doom");
  if (doomed_since_ == never) doomed_since_ = truth_.clock.now();
  require(truth_.clock.awake_since(doomed_since_) + 2 * between_looks <= to_end_a_hopeless_wait,
          "a hopeless wait went on for 2 s");
  truth_.changed = true;
}

void Oracle::step_is_over() const {
  if (!healthy_) return;
  const Choice server = truth_.ranks[0].server;
  for (int rank = 0; rank < plan_.task_count(); ++rank) {
    const RankTruth& it = truth_.ranks[rank];
    if (!plan_.tasks[rank].calls_pmi) continue;
    require(it.server == server, "a healthy step used two servers");
    if (server != Choice::Bridge) continue;
    require(it.alone == plan_.is_solitary(), "a healthy step got the wrong kind of world");
    require(it.move == plan_.script.size(), "a rank of a healthy step did not finish");
  }
}

bool Oracle::can_tell_hub(int rank) const {
  const int node = plan_.tasks[rank].node;
  const NodeTruth& host = truth_.nodes[node];
  return !truth_.hub_is_dead && !host.unheard && plan_.nodes[node].fate == Fate::Lives &&
         (host.agent != Agent::Runs || host.cut_off_since == never);
}

// No agent sees a later fence until libpmix has gathered the node's ranks for it.
bool Oracle::waits_inside_libpmix(int rank) const {
  const RankTruth& it = truth_.ranks[rank];
  const int node = plan_.tasks[rank].node;
  return it.is == Is::InCall && has_fenced(rank) &&
         truth_.nodes[node].put_before.count(it.move) == 0 &&
         any(plan_.nodes[node].ranks, [this](int other) { return truth_.ranks[other].recounted; });
}

// Only MPI itself may hang, and then the user must know why, if the hub can.
void Oracle::step_hangs() const {
  const auto hangs_unseen = [this](int rank) {
    return truth_.ranks[rank].is == Is::Hanging || waits_inside_libpmix(rank);
  };
  require(any_below(plan_.task_count(), hangs_unseen), "the step hangs");
  const bool hub_hears_all =
      !any_below(plan_.task_count(), [this](int rank) { return !can_tell_hub(rank); });
  if (!hub_hears_all) return;
  for (const RankTruth& it : truth_.ranks) {
    require(!it.aborted, "an abort did not end the step");
    require(!it.faulted || plan_.keeps_going, "a fault did not end the step");
  }
  const auto is_named = [this](int rank) {
    return truth_.ranks[rank].left_mpi && any(truth_.said, [&](const Message& one) {
             return one.kind == Kind::RankLeft &&
                    starts_with(one.sentence, "rank " + std::to_string(rank) + " ");
           });
  };
  require(any_below(plan_.task_count(), is_named), "ranks hang, and the one that left is unnamed");
}

}  // namespace mpicheck::simulation
