#include "pmishim/rules/node/admission.hpp"

#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using exchange::Choice;

void Admission::move(Task& task, Stage stage) {
  absent_ -= task.stage == Stage::Absent ? 1 : 0;
  asking_ -= task.stage == Stage::Asking ? 1 : 0;
  asking_ += stage == Stage::Asking ? 1 : 0;
  task.stage = stage;
  vote_.complete |= absent_ == 0 || (stage == Stage::Asking && !setup_.mixed);
}

void Admission::ask(size_t task, Wish wish) {
  // A prolog gave this task another program or environment than the node's first.
  if (wish.need == Need::Bridge && vote_.taken == Choice::Slurm) {
    wish.need = Need::Refusal;
    wish.on_slurm = {wording::too_late_to_bridge(setup_.step.local_ranks[task])};
  }
  if (wish.need == Need::Bridge && setup_.reach == Reach::None) {
    wish.need = Need::Refusal;
    wish.on_slurm = {wording::cannot_meet(wish.on_bridge)};
  }
  if (wish.need == Need::Refusal && vote_.need != Need::Refusal) {
    vote_.refusal = wish.on_slurm;
    vote_.exit_code = wish.exit_code;
  }
  vote_.need = std::max(vote_.need, wish.need);
  worse_on_bridge_ |= wish.worse_on_bridge;
  calls_srun_ |= wish.calls_srun;
  for (const Message& message : wish.on_call) add_if_new(on_call_, message);
  tasks_.at(task).wish = std::move(wish);
  move(tasks_[task], Stage::Asking);
}

void Admission::end(size_t task) {
  move(tasks_.at(task), Stage::Answered);
}

Messages Admission::hear_call() {
  if (!refuses_on_call()) return std::exchange(on_call_, {});
  if (std::exchange(vote_.need, Need::Refusal) != Need::Refusal) vote_.refusal = on_call_;
  return {};
}

delay::Ticks Admission::patience() const {
  if (setup_.reach == Reach::None) return 0;
  // Two users of srun's one barrier would cross-wire it.
  if (setup_.reach == Reach::Meeting && calls_srun_) return setup_.join.settings.timeout();
  const bool surely_waits_in_pmi = vote_.need == Need::Slurm || vote_.need == Need::Unknown;
  return setup_.reach == Reach::Meeting || surely_waits_in_pmi ? delay::long_agreement
                                                               : delay::short_agreement;
}

Choice Admission::choose(const Heard& heard) const {
  const Need need = vote_.need;
  const bool out_of_patience = waited_ >= patience();
  if (need == Need::Nothing || need == Need::Refusal) return Choice::Open;
  if (need == Need::Bridge) {
    const bool meeting = setup_.reach == Reach::Meeting && !heard.hub && !out_of_patience;
    return meeting ? Choice::Open : Choice::Bridge;
  }
  if (heard.decision != Choice::Open) return heard.decision;
  if (worse_on_bridge_) return Choice::Slurm;
  const bool all_agree = !setup_.mixed && (need == Need::Slurm || need == Need::Any);
  if (!all_agree && !(setup_.one_node() && vote_.complete) && !out_of_patience) return Choice::Open;
  const bool hub_is_there = setup_.reach == Reach::Sure || heard.hub;
  return need == Need::Either && hub_is_there ? Choice::Bridge : Choice::Slurm;
}

bool Admission::may_start(const Wish& wish, const Heard& heard) const {
  if (vote_.need == Need::Refusal) return false;
  if (wish.need == Need::Nothing) return true;
  const bool roster_is_near =
      vote_.taken == Choice::Bridge && wish.wants_roster && waited_ < delay::short_agreement;
  return vote_.taken != Choice::Open && (heard.roster || !roster_is_near);
}

Messages Admission::messages_for(const Wish& wish, Choice server, const Heard& heard) const {
  Messages messages = server == Choice::Bridge ? wish.on_bridge : wish.on_slurm;
  // If the hub decided so, it tells why.
  if (server == Choice::Slurm && wish.need == Need::Either && heard.decision == Choice::Open &&
      !worse_on_bridge_) {
    messages.push_back(wording::hub_out_of_reach(setup_.reach));
  }
  return messages;
}

std::vector<Admission::Start> Admission::release(const Heard& heard) {
  if (vote_.taken == Choice::Open) vote_.taken = choose(heard);
  std::vector<Start> starts;
  for (size_t index = 0; index < tasks_.size() && asking_ > 0; ++index) {
    Task& task = tasks_[index];
    if (task.stage != Stage::Asking || !may_start(task.wish, heard)) continue;
    const Choice server = task.wish.need == Need::Nothing ? Choice::Slurm : vote_.taken;
    starts.push_back({index, server, messages_for(task.wish, server, heard), task.wish.speaks});
    move(task, Stage::Answered);
  }
  return starts;
}

std::vector<size_t> Admission::turn_away() {
  std::vector<size_t> turned;
  for (size_t index = 0; index < tasks_.size() && asking_ > 0; ++index) {
    if (tasks_[index].stage != Stage::Asking) continue;
    move(tasks_[index], Stage::Answered);
    turned.push_back(index);
  }
  return turned;
}

std::vector<int> Admission::apps() const {
  std::vector<int> apps(setup_.mixed ? tasks_.size() : 0);
  for (size_t index = 0; index < apps.size(); ++index) apps[index] = tasks_[index].wish.app;
  return apps;
}

}  // namespace mpicheck::rules
