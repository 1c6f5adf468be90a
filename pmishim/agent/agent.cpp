#include "pmishim/agent/agent.hpp"

namespace mpicheck::agent {

using exchange::Failure;
using State = Rank::State;
using namespace std::chrono_literals;

Agent::Agent(Loop& loop, Fd listener, Fd ledger)
    : loop_(loop),
      ranks_(loop, std::move(listener), std::move(ledger)),
      advance_(loop, [this] { advance(); }),
      slow_meeting_(loop, [this] { meeting_is_slow(); }),
      meeting_deadline_(loop, [this] { meeting_failed(); }),
      hold_limit_(loop,
                  [this] {
                    held_long_enough_ = true;
                    advance();
                  }),
      kill_step_(loop,
                 [this] {
                   end_step(inspector_->slurm_libpmi());
                   failure_->cut_off = false;
                   advance();
                 }),
      exit_(loop, [this] { loop_.stop(); }) {
  loop.on_error = [this](const char* what) { broke(what); };
  ranks_.on_change = [this] { advance_.run_soon(); };
  ranks_.on_end = [this](const Rank& rank) {
    if (bridge_ && outcome_ != Stance::Leave) bridge_->rank_ended(rank);
  };
  ranks_.on_ask = [this](Rank& rank, const launch::Ask& ask) {
    if (!team_) first_ask(ask);
    rank.plan = inspector_->plan_for(ask);
    if (committed_) Ranks::reply(rank, launch::Held{});
  };
  exit_.start_in(10s);  // if the launcher that started us dies before it asks
}

void Agent::first_ask(const launch::Ask& ask) {
  const Step& step = *ranks_.step();
  exit_.stop();
  ticket_ = ask.ticket;
  if (ticket_.scratch_token.empty()) ticket_.scratch_token = random_hex(24);
  env_ = ask.env;
  std::string bad_setting;
  try {
    settings_ = Settings::from(env_);
  } catch (const std::runtime_error& error) {
    bad_setting = error.what();
  }
  inspector_.emplace(step, env_);
  team_.emplace(loop_, step, settings_, env_, inspector_->slurm_libpmi());
  team_->on_change = ranks_.on_change;
  team_->on_failure = [this](const Failure& failure) {
    failure_ = failure;
    advance_.run_soon();
  };
  if (!bad_setting.empty()) team_->settle({2, fatal_message(bad_setting, "bad-setting"), 0, false});
  if (ticket_.mixed) {
    slow_meeting_.start_in(settings_.notice_after());
    meeting_deadline_.start_in(settings_.timeout);
  }
}

// Every event leads here, and this does whatever has become possible.
void Agent::advance() {
  if (!team_) return;
  if (!own_ && !team_->failing()) take_stance();
  if (!outcome_ && team_->roster()) apply_roster(*team_->roster());
  if (failure_) return end_ranks(*failure_);
  if (team_->failing() || !own_) return;
  if (outcome_ == Stance::Leave) return leave_ranks_on_slurm();
  if (outcome_ == Stance::Bridge || own_->stance == Stance::Bridge) serve();
}

void Agent::take_stance() {
  const Step& step = *ranks_.step();
  if (ticket_.mixed && ranks_.count(State::Absent) > 0) return;
  exchange::NodeEntry& own = own_.emplace();
  own = {step.node, step.node_name, step.local_ranks};
  for (const Rank& rank : ranks_.all()) {
    if (ticket_.mixed) own.apps.push_back(rank.app);
    committed_ |= rank.plan.must_bridge || rank.plan.stance == Stance::Refuse;
    if (rank.plan.stance < own.stance && own.stance == Stance::Refuse) continue;
    if (rank.plan.stance == Stance::Refuse && own.stance != Stance::Refuse) own.reports.clear();
    own.stance = std::max(own.stance, rank.plan.stance);
    own.exit_code = rank.plan.exit_code;
    for (const std::string& text : rank.plan.report) {
      if (!has(own.reports, text)) own.reports.push_back(text);
    }
  }
  const bool alone = step.layout.nodes() == 1;
  const bool can_meet = alone || !inspector_->slurm_libpmi().empty();
  if (own.stance == Stance::Leave && (!ticket_.mixed || !can_meet)) {
    outcome_ = Stance::Leave;
    return;
  }
  if (!can_meet) return meeting_failed();

  committed_ |= !alone;
  for (Rank& rank : ranks_.all()) {
    if (committed_) Ranks::reply(rank, launch::Held{});
  }
  team_->meet(own);
  prepare_bridge();
  slow_meeting_.start_in(settings_.notice_after());
  // Nodes that accept the program do not come to meet, so a refusal cannot wait long for them.
  if (own.stance == Stance::Refuse) meeting_deadline_.stop();
  meeting_deadline_.start_in(own.stance == Stance::Refuse ? 600ms : Duration(settings_.timeout));
}

void Agent::prepare_bridge() {
  bridge_.emplace(loop_, *team_, ranks_, settings_, ticket_.scratch_folder());
  for (const Rank& rank : ranks_.all()) {
    if (rank.state == State::Gone) bridge_->rank_ended(rank);
  }
}

void Agent::apply_roster(const exchange::Roster& roster) {
  outcome_ = roster.stance;
  slow_meeting_.stop();
  meeting_deadline_.stop();
  const auto first_to_report =
      std::find_if(roster.nodes.begin(), roster.nodes.end(), [&](auto& node) {
        return !node.reports.empty() &&
               (node.stance == Stance::Refuse) == (roster.stance == Stance::Refuse);
      });
  if (first_to_report == roster.nodes.end()) return;
  if (first_to_report->node == own_->node) inspector_->log_findings();
  if (roster.stance == Stance::Refuse) {
    team_->settle({roster.exit_code, roster.report(), first_to_report->node, false});
  } else if (first_to_report->node == own_->node) {
    ranks_.say(roster.report());
  }
}

void Agent::leave_ranks_on_slurm() {
  const bool agreed = team_->roster() != nullptr;
  for (Rank& rank : ranks_.all()) {
    if (rank.state != State::Asking) continue;
    // A prolog gave this task another program or environment than the node's first.
    if (rank.plan.stance == Stance::Refuse || rank.plan.must_bridge) {
      const std::string cause = fmt::format(
          "rank {} cannot run on Slurm's server, which other ranks on node {} already use",
          rank.number, own_->name);
      return team_->fail(rank.plan.exit_code,
                         rank.plan.stance == Stance::Refuse ? join(rank.plan.report, "")
                                                            : fatal_message(cause, "split-world"),
                         true);
    }
    if (!agreed && rank.number == 0 && !rank.plan.report.empty()) {
      Ranks::reply(rank, launch::Say{join(rank.plan.report, "")});
      inspector_->log_findings();
    }
    Ranks::reply(rank, launch::Start{rank.plan.cures, false, false, ""});
    rank.state = State::Gone;
  }
  if (ranks_.count(State::Absent) == 0) {
    leave();
  } else {
    exit_.start_in(settings_.timeout);  // A task that comes later starts an agent of its own.
  }
}

void Agent::serve() {
  for (const Rank& rank : ranks_.all()) {
    if (rank.state == State::Asking && rank.plan.stance == Stance::Refuse) {
      return team_->fail(rank.plan.exit_code, join(rank.plan.report, ""));
    }
  }
  bridge_->start_ranks(!ticket_.mixed);
  if (!outcome_) return;

  // When a node's last task ends, Slurm kills the agent. So the last launcher stays while the
  // nodes below need this one; a failed one only briefly, so that --kill-on-bad-exit still acts.
  std::vector<Rank*> ended;
  for (Rank& rank : ranks_.all()) {
    if (rank.state == State::Ended) ended.push_back(&rank);
  }
  const bool all_ended = ended.size() + ranks_.count(State::Gone) == ranks_.all().size();
  std::stable_partition(ended.begin(), ended.end(),
                        [](Rank* rank) { return rank->wait_status != 0; });
  Rank* last = all_ended && !ended.empty() ? ended.back() : nullptr;
  for (Rank* rank : ended) {
    if (rank == last) break;
    Ranks::reply(*rank, launch::Release{false});
    rank->state = State::Gone;
  }
  if (!all_ended) return;
  if (team_->needed_by_children() && !held_long_enough_) {
    if (!last || last->wait_status != 0) hold_limit_.start_in(1s);
    return;
  }
  if (last) {
    Ranks::reply(*last, launch::Release{true});
    last->state = State::Gone;
  }
  leave();
}

void Agent::end_ranks(const Failure& failure) {
  if (failure.speaker == ranks_.step()->node) {
    if (!spoke_ && ranks_.say(failure.text)) {
      spoke_ = true;
      if (own_ && own_->stance == Stance::Refuse && !team_->roster()) inspector_->log_findings();
    }
    const bool others_run = ranks_.step()->layout.nodes() > 1 || outcome_ == Stance::Leave;
    if (failure.cut_off && others_run && !inspector_->slurm_libpmi().empty()) {
      return kill_step_.start_in(50ms);  // for the message to leave first
    }
  }
  for (Rank& rank : ranks_.all()) {
    if (rank.state == State::Absent || rank.state == State::Gone) continue;
    Ranks::reply(rank, launch::End{failure.exit_code});
    rank.state = State::Gone;
  }
  team_->leave();
  if (ranks_.any_linked()) return;
  if (ranks_.count(State::Absent) > 0) return exit_.start_in(settings_.timeout);
  leave();
}

void Agent::leave() {
  team_->leave();
  if (!team_->has_links()) loop_.stop();
  exit_.stop();
  exit_.start_in(500ms);  // if a neighbour does not hang up
}

std::string Agent::who_is_missing() {
  if (own_) return team_->missing_node();
  std::vector<int> absent;
  for (const Rank& rank : ranks_.all()) {
    if (rank.state == State::Absent) absent.push_back(rank.number);
  }
  return ranks_on_node(absent, ranks_.step()->node_name);
}

// Node 1 speaks too, since node 0 may be the one that is missing.
void Agent::meeting_is_slow() {
  if (ranks_.step()->node <= 1 || !own_) ranks_.say(waiting_message(settings_, who_is_missing()));
}

void Agent::meeting_failed() {
  if (own_ && own_->stance == Stance::Refuse) {
    const std::string where = "  On node " + printable(own_->name) + ".\n";
    return team_->fail(own_->exit_code, join(own_->reports, "") + where);
  }
  team_->fail(1, fatal_message(
                     fmt::format("waited {} s for {}", settings_.timeout.count(), who_is_missing()),
                     "node-lost") +
                     "  It is slow, cut off, or runs a program that it does not bridge. To wait "
                     "longer, set SLURM_MPI_CHECK_TIMEOUT.\n");
}

void Agent::broke(const char* what) {
  if (!team_ || failure_) return loop_.stop();
  if (!committed_ && ranks_.count(State::Running) == 0) {
    for (Rank& rank : ranks_.all()) {
      if (rank.state == State::Asking) Ranks::reply(rank, launch::Unchecked{what});
    }
    return loop_.stop();
  }
  team_->fail(1, fatal_message(fmt::format("the bridge failed on node {}: {}",
                                           ranks_.step()->node_name, what),
                               "bridge-failed"));
}

}  // namespace mpicheck::agent
