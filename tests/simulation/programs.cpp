// A node's ranks at their script, and what the wire service and libpmix make of their calls.
#include <csignal>

#include "tests/simulation/host.hpp"

namespace mpicheck::simulation {
namespace {

using namespace exchange;
using rules::Node;
using Is = RankTruth::Is;

std::string data_of(int rank) {
  return "data of " + std::to_string(rank);
}

}  // namespace

// What a program does on Slurm's server is Slurm's business: here it only takes a while.
void Host::run(int rank, Choice server) {
  if (truth_.verbose) {
    log("rank " + std::to_string(rank) +
        (server == Choice::Bridge ? " on the bridge" : " on Slurm"));
  }
  truth_.ranks[rank].server = server;
  truth_.ranks[rank].is = Is::Computing;
  if (server == Choice::Bridge && plan_.tasks[rank].calls_pmi) return compute(rank);
  const Time time = plan_.tasks[rank].slow_before ? plan_.timeout() * 3 / 2
                                                  : truth_.draw.number(1, plan_.shell ? 20 : 3000);
  truth_.clock.after(time, Actor::Task, [this, rank] { end_task(rank, 0); });
}

void Host::compute(int rank) {
  RankTruth& it = truth_.ranks[rank];
  it.is = Is::Computing;
  truth_.changed = true;
  const int longest = truth_.draw.chance(4) ? 1200 : 20;
  const Time time = plan_.tasks[rank].slow_before == it.move ? plan_.timeout() * 3 / 2
                                                             : truth_.draw.number(0, longest);
  truth_.clock.after(time, Actor::Task, [this, rank] { make_move(rank); });
}

void Host::finish_move(int rank) {
  ++truth_.ranks[rank].move;
  compute(rank);
}

void Host::make_move(int rank) {
  RankTruth& it = truth_.ranks[rank];
  if (it.is == Is::Ended) return;
  if (it.move == plan_.script.size()) return end_task(rank, 0);
  if (!agent_runs()) return end_task(rank, 1 << 8);
  if (have_mishap(rank)) return;
  const Move& move = plan_.script[it.move];
  if (!move.involves(rank)) return finish_move(rank);
  if (truth_.verbose) log("rank " + std::to_string(rank) + " at move " + std::to_string(it.move));
  it.is = Is::InCall;
  truth_.changed = true;
  switch (move.kind) {
    case Move::Kind::Init:
      return init(rank);
    case Move::Kind::Fence:
      return fence(rank);
    case Move::Kind::Publish:
    case Move::Kind::Fetch:
      return request(rank);
    case Move::Kind::Talk:
      it.is = Is::Hanging;
      if (it.alone || !any(truth_.ranks, [](auto& other) { return other.left_mpi; })) break;
      return;
    case Move::Kind::Finalize:
      it.inside_mpi = false;
      in_agent([&](Node& node) { node.finalize(processes_[rank].id); });
      end_process(rank);
  }
  finish_move(rank);
}

// True if the rank's program goes no further.
bool Host::have_mishap(int rank) {
  const TaskPlan& task = plan_.tasks[rank];
  RankTruth& it = truth_.ranks[rank];
  if (task.mishap < Mishap::Aborts || task.mishap_before != it.move || !it.has_process) {
    return false;
  }
  if (task.mishap == Mishap::StartsTwice) {
    start_twin(rank);
    return false;
  }
  if (task.mishap == Mishap::Aborts) {
    it.aborted = true;
    in_agent([&](Node& node) { node.abort(rank, 42); });
    // MPICH waits to be killed.
    it.is = Is::Aborting;
    if (!it.alone && task.protocol == Protocol::Wire) return true;
  }
  if (it.alone) {
    truth_.seen.insert("bad end in a world of one");
    end_process(rank);
    while (plan_.script[it.move].kind != Move::Kind::Finalize) ++it.move;
    finish_move(rank);
  } else if (task.mishap == Mishap::CrashesBehindScript) {
    truth_.seen.insert("crash behind a script");
    end_process(rank);
    truth_.clock.after(truth_.draw.number(0, 15000), Actor::Task,
                       [this, rank] { end_task(rank, 0); });
  } else {
    end_task(rank, task.mishap == Mishap::Crashes ? SIGSEGV : truth_.draw.one_of({0, 42 << 8}));
  }
  return true;
}

void Host::start_twin(int rank) {
  RankTruth& it = truth_.ranks[rank];
  if (!it.inside_mpi) return;
  // Before the first fence is over, there is no telling which of the two belongs to the world.
  it.started_twice = !it.alone && plan_.script[it.move - 1].kind == Move::Kind::Init;
  in_agent([&](Node& node) {
    node.call(++last_process_, plan_.tasks[rank].protocol, rank);
    require(node.join(last_process_) == it.alone, "a second process was let into the world");
    node.hang_up(last_process_);
  });
}

void Host::init(int rank) {
  const Protocol protocol = plan_.tasks[rank].protocol;
  if (truth_.ranks[rank].move > 0) truth_.seen.insert("second program");
  truth_.ranks[rank].has_process = truth_.ranks[rank].has_called = true;
  truth_.ranks[rank].inside_mpi = protocol == Protocol::Pmix;
  processes_[rank] = {++last_process_, true};
  in_agent([&](Node& node) {
    node.call(last_process_, protocol, rank);
    require(protocol == Protocol::Wire || node.join(last_process_), "a client was kept out");
  });
  admit_held();
}

void Host::admit_held() {
  if (!node_ || !node_->roster()) return;
  const bool pmix_waits = !node_->alone() && node_->sessions().earlier_pmix_program_remains();
  for (auto& [rank, process] : processes_) {
    if (!process.held || (pmix_waits && plan_.tasks[rank].protocol == Protocol::Pmix)) continue;
    process.held = false;
    // For a new client, the agent has libpmix expect all ranks again.
    for (const int other : ranks_) {
      RankTruth& peer = truth_.ranks[other];
      peer.recounted |= std::exchange(peer.written_off, false);
    }
    truth_.ranks[rank].alone = node_->alone();
    require(node_->alone() || node_->roster()->node_of_rank.at(rank) == number_, "a wrong roster");
    finish_move(rank);
  }
}

void Host::fence(int rank) {
  RankTruth& it = truth_.ranks[rank];
  it.fenced_up_to = it.move + 1;
  if (plan_.tasks[rank].protocol == Protocol::Pmix) {
    return it.alone ? contribute(Protocol::Pmix, it.move) : gather_pmix(it.move);
  }
  if (it.alone) return finish_move(rank);
  it.inside_mpi = true;
  in_agent([&](Node& node) {
    require(node.join(processes_[rank].id), "a rank was kept out");
    if (node.arrive(processes_[rank].id)) contribute(Protocol::Wire, it.move);
  });
}

// libpmix gathers the node's members first, and does without those that it has lost.
void Host::gather_pmix(size_t move) {
  const auto is_missing = [&](int rank) {
    const RankTruth& it = truth_.ranks[rank];
    const bool accounted_for = it.fenced_up_to > move || it.written_off;
    return plan_.script[move].involves(rank) &&
           (plan_.tasks[rank].protocol != Protocol::Pmix || !accounted_for);
  };
  if (self_.put_before.count(move) == 0 && !any(ranks_, is_missing)) {
    contribute(Protocol::Pmix, move);
  }
}

void Host::contribute(Protocol protocol, size_t move) {
  std::string& bytes = self_.put_before[move];
  bytes = "<" + std::to_string(move) + node_name(number_) + ">";
  bytes.append(plan_.script[move].padding, static_cast<char>('a' + number_));
  const Group group{protocol, plan_.script[move].ranks};
  fences_[group] = {move, ""};
  in_agent([&](Node& node) { node.contribute(group, bytes); });
}

void Host::deliver(const Group& group, std::string_view bytes) {
  require(fences_.count(group) > 0, "data came for a fence that the node is not in");
  fences_[group].data += bytes;
}

void Host::release(const Group& group) {
  const Fence fence = std::move(fences_.at(group));
  fences_.erase(group);
  if (any(truth_.ranks, [](const RankTruth& it) { return it.left_mpi; })) oracle_.waiter_goes();
  if (!group.is_world()) truth_.seen.insert("subset fence");
  for (const int rank : ranks_) {
    const RankTruth& it = truth_.ranks[rank];
    if (it.is == Is::InCall && it.move == fence.move) finish_move(rank);
  }
  if (node_ && !node_->alone()) oracle_.fence_ends(fence.move, fence.data);
}

void Host::request(int rank) {
  const size_t at = truth_.ranks[rank].move;
  const Move& move = plan_.script[at];
  const bool fetches = move.kind == Move::Kind::Fetch;
  const auto on_answer = [this, rank, fetches, &move](const Answer& answer) {
    truth_.seen.insert(fetches ? "fetched data" : "published name");
    // A name that is published twice fails, so this also shows a request that came twice.
    const bool may_fail =
        fetches && (truth_.ranks[rank].alone || !all_[plan_.tasks[move.other].node].agent_runs());
    require(answer ? *answer == (fetches ? data_of(move.other) : "") : may_fail, "a wrong answer");
    if (truth_.ranks[rank].is == Is::InCall) finish_move(rank);
  };
  if (fetches && truth_.ranks[rank].alone) return finish_move(rank);
  in_agent([&](Node& node) {
    if (fetches) return node.ask(DataQuestion{move.other}, on_answer);
    node.ask(NameQuestion{NameQuestion::Verb::Publish, std::to_string(at), "port"}, on_answer);
  });
}

void Host::fetch_own_data(int rank, Requests::OnAnswer on_answer) {
  truth_.clock.after(1, Actor::Agent, [this, rank, on_answer = std::move(on_answer)] {
    in_agent([&](Node& /*node*/) { on_answer(data_of(rank)); });
  });
}

void Host::end_process(int rank) {
  RankTruth& it = truth_.ranks[rank];
  if (!std::exchange(it.has_process, false)) return;
  truth_.changed = true;
  it.left_mpi = std::exchange(it.inside_mpi, false) && !it.alone;
  it.written_off = it.left_mpi && plan_.tasks[rank].protocol == Protocol::Pmix;
  const rules::ProcessId id = processes_[rank].id;
  processes_.erase(rank);
  in_agent([&](Node& node) {
    node.hang_up(id);
    admit_held();
    for (const int other : ranks_) {
      const RankTruth& peer = truth_.ranks[other];
      const bool fences = peer.is == Is::InCall && peer.fenced_up_to == peer.move + 1;
      if (fences && plan_.tasks[other].protocol == Protocol::Pmix) gather_pmix(peer.move);
    }
  });
}

// Without the agent, launchers run their programs unchecked and PMI calls fail.
void Host::fail_calls() {
  for (const int rank : ranks_) {
    const Is is = truth_.ranks[rank].is;
    if (is == Is::Asking) run(rank, Choice::Slurm);
    if (is == Is::InCall || is == Is::Aborting) end_task(rank, 1 << 8);
  }
}

}  // namespace mpicheck::simulation
