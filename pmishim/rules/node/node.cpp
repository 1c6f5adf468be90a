// A node's tasks: starting them, noting their ends, and leaving.
#include "pmishim/rules/node/node.hpp"

#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

Node::Node(Port& port, Setup setup, FamilyPort* family_port)
    : port_(port),
      family_port_(family_port),
      setup_(std::move(setup)),
      tasks_(setup_.step.local_ranks.size()) {
  Join join = setup_.join;
  join.reach = setup_.reach;
  send(join);
  if (setup_.birth) offshoot_.emplace(static_cast<Offshoot::Port&>(*this), setup_, *setup_.birth);
}

void Node::begin() {
  if (offshoot_) offshoot_->begin();
  if (setup_.reach != Reach::None && setup_.reach != Reach::Meeting && dialer_.start()) {
    port_.dial();
  }
}

void Node::send(const Up& message) {
  if (setup_.reach != Reach::None && phase_ < Phase::Leaving) link_.send(shared_frame(message));
}

void Node::task_asks(size_t task, Wish wish) {
  if (tasks_.at(task).ended) return;
  tasks_[task].asked = true;
  // The meeting is a barrier, and a node without PMI might not stay for it.
  if (setup_.reach == Reach::Meeting && wish.need != Need::Nothing && dialer_.start()) port_.dial();
  may_be_shell_ |= setup_.terminal && !wish.in_sight;
  admission_.ask(task, std::move(wish));
  advance();
}

void Node::task_ended(size_t index, std::optional<int> wait_status) {
  Task& task = tasks_.at(index);
  if (task.ended && (task.wait_status || !wait_status)) return;
  ended_ += std::exchange(task.ended, true) ? 0 : 1;
  task.wait_status = wait_status;
  const int rank = setup_.step.local_ranks[index];
  admission_.end(index);
  sessions_.end_task(rank);
  if (fault_in(wait_status.value_or(0))) brood_.crash(rank);
  unreported_.insert(index);
  // Good ends come in crowds, and can share a packet.
  if (wait_status.value_or(0) != 0) report_departures();
  advance();
}

void Node::report_departures() {
  for (const size_t index : std::exchange(unreported_, {})) {
    Departure departure = sessions_.departure(setup_.step.local_ranks[index]);
    departure.wait_status = tasks_[index].wait_status;
    if (!tasks_[index].asked) departure.of = Departure::Of::UnstartedTask;
    send(departure);
    if (offshoot_ && phase_ == Phase::Active) offshoot_->depart(departure);
  }
}

// Whatever concerns the tasks leads here, and this does all that has become possible.
void Node::advance() {
  if (phase_ == Phase::Active) start_tasks();
  if (phase_ == Phase::Refused) {
    for (const size_t task : admission_.turn_away()) port_.refuse_task(task, exit_code_);
  }
  consider_leaving();
}

void Node::start_tasks() {
  take_seat();
  const bool hub = dialer_.ever_welcomed();
  for (const auto& start : admission_.release({decision_, hub, roster_.has_value()})) {
    const bool speaks = start.speaks;
    Findings findings{{}, speaks};
    for (const Message& message : start.messages) {
      if (add_if_new(findings_sent_, message) || speaks) findings.messages.push_back(message);
    }
    if (speaks || !findings.messages.empty()) send(findings);
    port_.start_task(start.task, start.server, speaks ? start.messages : Messages());
    if (offshoot_) offshoot_->start(setup_.step.local_ranks[start.task]);
  }
  const Vote& vote = admission_.vote();
  if (std::exchange(vote_sent_, encode(vote)) != encode(vote)) send(vote);
}

void Node::take_seat() {
  const Vote& vote = admission_.vote();
  // Another node of a uniform step may have found other libraries, and been quicker.
  const bool follows = decision_ == Choice::Bridge && vote.taken != Choice::Slurm;
  // Without a seat there is no world, so a program that is to be refused stays in MPI_Init.
  const bool may_bridge =
      vote.need != Need::Nothing && vote.need != Need::Refusal && !admission_.refuses_on_call() &&
      (follows || setup_.mixed || vote.need == Need::Unknown || vote.need >= Need::Either);
  if (!vote.complete || !may_bridge || std::exchange(seat_sent_, true)) return;
  const Seat seat{setup_.step.node_name, runs_of(setup_.step.local_ranks), admission_.apps(),
                  port_.offer_to_feed(), may_be_shell_};
  send(seat);
  if (setup_.step.layout.tasks() == 1 && !offshoot_) {
    handle(Alone{});
  } else if (setup_.one_node() && !may_be_shell_) {
    roster_ = Roster::from(Seating::of({seat}), setup_.step.layout.tasks());
    port_.open_world();
  }
}

void Node::consider_leaving() {
  if (phase_ == Phase::Active && brood_.any_run()) return;
  const Vote& vote = admission_.vote();
  const bool all_ended = ended_ == tasks_.size();
  // Tasks that have started on the bridge are served until Slurm kills them.
  const bool serves = vote.taken == Choice::Bridge && !all_ended;
  if (phase_ == Phase::Refused && admission_.all_answered() && !serves) {
    say_bye(vote.taken == Choice::Slurm ? Presence::OnSlurm : Presence::TasksEnded);
  } else if (phase_ == Phase::Active && all_ended) {
    const bool status_is_due = setup_.gets_statuses && lingered_ < delay::exit_status &&
                               any(tasks_, [](const Task& task) { return !task.wait_status; });
    if (!status_is_due) say_bye(Presence::TasksEnded);
  } else if (phase_ == Phase::Active && admission_.all_answered() && vote.need != Need::Refusal &&
             vote.taken != Choice::Bridge &&
             !offshoot_) {  // A child must hear of its parent's end.
    say_bye(vote.taken == Choice::Slurm ? Presence::OnSlurm : Presence::NoPmi);
  }
  const bool is_calling = dialer_.state() != Dialer::State::Idle && !link_.connected();
  // The family must hear even of a step that is over at once.
  if (offshoot_ && offshoot_->is_calling() && lingered_ < delay::grace) return;
  if (phase_ == Phase::Leaving &&
      (!is_calling || all_ended || lingered_ >= delay::long_agreement)) {
    phase_ = Phase::Gone;
    port_.leave();
  }
}

void Node::say_bye(Presence presence, const std::string& cause) {
  report_departures();
  send(Bye{presence, cause});
  if (offshoot_) offshoot_->send(Bye{presence, cause});
  brood_.dismiss_all();
  phase_ = Phase::Leaving;
  lingered_ = 0;
}

void Node::fail(const std::string& cause) {
  if (phase_ == Phase::Gone) return;
  if (sessions_.any_process()) notice(wording::bridge_failed(setup_.step.node_name, cause));
  say_bye(sessions_.any_process() ? Presence::AgentFailed : Presence::NoAgent, cause);
  phase_ = Phase::Gone;
  port_.leave();
}

void Node::handle(const Decision& decision) {
  decision_ = decision.choice;
  advance();
}

void Node::handle(const Stop& stop) {
  if (stop.reason) port_.step_stopped(*stop.reason, stop.exit_code);
  if (phase_ != Phase::Active) return;
  phase_ = Phase::Refused;
  exit_code_ = stop.exit_code;
  brood_.dismiss_all();
  advance();
}

void Node::tick() {
  if (phase_ == Phase::Gone) return;
  const auto present = wait();
  const bool hub_is_needed = present || admission_.holds_tasks() || abort_sent_;
  const delay::Ticks longest_pause = std::max(setup_.join.settings.timeout() / 4, 1);
  if (dialer_.tick(hub_is_needed ? 1 : longest_pause)) port_.dial();
  if (download_.tick()) fed_directly(false);
  admission_.tick();
  brood_.tick();
  if (offshoot_) offshoot_->tick();
  if (may_outlive_hub() && ++stopped_for_ == delay::unfinished_kill) {
    port_.kill_step(Reason::Hopeless);
  }
  lingered_ += phase_ == Phase::Leaving || ended_ == tasks_.size() ? 1 : 0;
  report_departures();
  report_wait(present);
  count_time_without_hub(present);
  count_lone_wait();
  advance();
}

// Without the plugin, Slurm may kill the first node's agent before that has ended the step.
bool Node::may_outlive_hub() const {
  return phase_ == Phase::Refused && setup_.reach == Reach::Meeting;
}

bool Node::needs_ticks() const {
  return phase_ == Phase::Leaving || may_outlive_hub() || ended_ == tasks_.size() ||
         admission_.holds_tasks() || !unreported_.empty() || !wait_sent_.empty() || wait() ||
         brood_.needs_ticks() || (offshoot_ && !offshoot_->is_linked()) ||
         (dialer_.state() != Dialer::State::Idle && dialer_.state() != Dialer::State::Welcomed);
}

}  // namespace mpicheck::rules
