#include "pmishim/agent/agent.hpp"

#include "base/process.hpp"
#include "check/site/slurm_files.hpp"
#include "report/render.hpp"

namespace mpicheck::agent {
namespace {

using exchange::Choice;

// A step on one node needs no network, so where the hub beside srun is in doubt it has its own.
Reach reach_for(const Ticket& ticket, const Step& step, const Environment& env) {
  if (ticket.mode <= Mode::Warn) return Reach::None;
  if (step.layout.nodes() == 1) return Reach::Sure;
  const bool cannot_meet = ticket.reach == Reach::Meeting && find_slurm_libpmi(env).empty();
  return cannot_meet ? Reach::None : ticket.reach;
}

}  // namespace

Agent::Agent(io::Loop& loop, Fd listener)
    : loop_(loop),
      tasks_(loop, std::move(listener)),
      ticker_(loop, [this] { tick(); }),
      cancel_(loop, [this] { cancel_step(); }),
      exit_(loop, [this] { exit_when_flushed(); }) {
  loop.on_error = [this](const char* what) { broke(what); };
  tasks_.on_ask = [this](size_t task, launch::Ask call) { ask(task, std::move(call)); };
  tasks_.on_end = [this](size_t task, std::optional<int> status) { task_ended(task, status); };
  exit_.start_in(delay::squatted_name);  // if the launcher that started us dies before it asks
}

void Agent::begin(const launch::Ask& ask) {
  exit_.stop();
  const Step& step = tasks_.step();
  const auto& ledger = tasks_.ledger();
  ticket_ = ask.ticket;
  env_ = ask.env;
  settings_ = Settings::from(env_, &bad_settings_);
  inspector_ = std::make_unique<Inspector>(step);
  log_.emplace(tasks_.ledger_for_log());
  const exchange::Join join{settings_, step.node_list, ticket_.keeps_going, {}, ticket_.manner};
  node_ = std::make_unique<rules::Node>(
      static_cast<Port&>(*this),
      rules::Setup{step, reach_for(ticket_, step, env_), ticket_.mixed, ticket_.terminal,
                   ledger.has_value(), join, ask.birth},
      static_cast<FamilyPort*>(this));
  const bool has_own_hub = step.layout.nodes() == 1 && ticket_.reach != Reach::Sure;
  hub_ = std::make_unique<HubLink>(
      loop_, *node_, env_, ledger && !has_own_hub ? ledger->hub() : HubContact{},
      hub::Server::Outlet{launch::voice_fd, [](int /*code*/) {}, [this] { cancel_.start_in({}); }});
  feed_ = std::make_unique<Feed>(loop_, worker_, *node_, *hub_);
  if (ask.birth) {
    family_ =
        std::make_unique<Uplink>(loop_, node_->setup(), *node_->offshoot(), ask.birth->serial);
  }
  const int cpus = ask.birth ? ask.birth->cpus_per_task : env_.number("SLURM_CPUS_PER_TASK", 1);
  context_ =
      std::make_unique<Context>(Context{loop_, worker_, *node_, Allocation::of_job(env_, cpus)});
  context_->spawn = [this](Parent parent, SpawnRequest request) {
    spawn(std::move(parent), std::move(request));
  };
  context_->process_of = [this](int rank) { return tasks_.process_of(rank); };
  if (settings_.trace) context_->trace = [this](const std::string& text) { trace(text); };
  bridge_ = std::make_unique<Bridge>(*context_, ticket_);
  // Any event may give the node something to time. An idle agent takes no processor time.
  loop_.after_each = [this] {
    if (!may_sleep_) ticker_.start_in(delay::tick);
    may_sleep_ = false;
    tasks_.mark_children(node_->has_children());
  };
  node_->begin();
}

void Agent::spawn(Parent parent, SpawnRequest request) {
  if (!spawner_) {
    spawner_ = std::make_unique<Spawner>(*context_, *hub_, env_);
  }
  const pid_t task = tasks_.process_of(parent.rank);
  spawner_->spawn(std::move(parent), task, std::move(request));
}

void Agent::set_exit_code(int code) {
  if (const auto& ledger = tasks_.ledger()) tell_exit_code(ledger->hub(), env_, code);
}

void Agent::ask(size_t task, launch::Ask call) {
  if (!node_) begin(call);
  if (exit_by_) return tasks_.reply(task, launch::Unchecked{"the agent has failed"});
  const pid_t process = tasks_.process_of(tasks_.step().local_ranks[task]);
  worker_.run([this, task, process, call = std::move(call)]() -> io::Callback {
    return [this, task, ticket = call.ticket,
            inspection = inspector_->inspect(call, process)]() mutable {
      inspected(task, ticket, std::move(inspection));
    };
  });
}

void Agent::inspected(size_t task, const Ticket& ticket, Inspection inspection) {
  if (exit_by_) return;
  const Plan& plan = (waiting_[task] = std::move(inspection)).plan;
  if (settings_.trace) {
    trace(fmt::format("rank {}: {}", tasks_.step().local_ranks[task], waiting_[task].summary));
  }
  // Under warn each task that speaks has an agent of its own, which changes nothing.
  if (ticket.mode <= Mode::Warn) {
    start_task(task, Choice::Slurm, Messages(plan.on_slurm));
    return leave();
  }
  if (plan.need == Need::Either || plan.need == Need::Bridge) bridge_->prepare(plan.offer);
  if (const auto& view = waiting_[task].view) bridge_->topology().look_ahead(*view);
  if (plan.need == Need::Refusal) log_->keep(waiting_[task].draft_on_slurm, ticket);
  rules::Wish wish{plan.need,      plan.on_slurm, plan.on_bridge,
                   plan.exit_code, ticket.app,    plan.on_call};
  extend(wish.on_bridge, bad_settings_);
  wish.speaks = ticket.speaks;
  wish.in_sight = !plan.offer.for_anything;
  wish.worse_on_bridge = plan.worse_on_bridge;
  wish.calls_srun = plan.calls_srun || plan.offer.may_call_srun;
  wish.wants_roster = plan.offer.pmix && bridge_->wants_roster();
  node_->task_asks(task, std::move(wish));
}

void Agent::start_task(size_t task, Choice server, const Messages& to_say) {
  const Inspection& inspection = waiting_.at(task);
  const Plan& plan = inspection.plan;
  const int rank = tasks_.step().local_ranks[task];
  const bool bridged = server == Choice::Bridge && !plan.offer.empty();
  Fd pmi_socket = tasks_.take_pmi_socket(task);
  launch::Start start = bridged ? bridge_->admit(rank, plan.offer, std::move(pmi_socket))
                                : launch::Start{launch::Connection::Slurm, plan.cures};
  start.command = bridged ? plan.command_on_bridge : plan.command_on_slurm;
  start.messages = to_say;
  if (settings_.trace) {
    trace(fmt::format("rank {} starts on {}", rank, bridged ? "the bridge" : "Slurm's server"));
  }
  log_->keep(bridged ? inspection.draft_on_bridge : inspection.draft_on_slurm, ticket_);
  if (bridged) log_->keep_for_call(inspection.draft_on_call);
  bridged ? start_on_bridge(task, std::move(start), inspection.view) : tasks_.reply(task, start);
  waiting_.erase(task);
}

void Agent::start_on_bridge(size_t task, launch::Start start, const std::optional<View>& view) {
  bridge_->topology().prepare_task(
      tasks_.step().local_ranks[task], view,
      [this, task, start = std::move(start)](const Edits& edits) mutable {
        extend(start.edits, edits);
        tasks_.reply(task, start);
      });
}

void Agent::refuse_task(size_t task, int exit_code) {
  tasks_.reply(task, launch::Refuse{exit_code});
  waiting_.erase(task);
}

void Agent::task_ended(size_t task, std::optional<int> wait_status) {
  bridge_->drain(tasks_.step().local_ranks[task]);
  node_->task_ended(task, wait_status);
}

exchange::FeedAddress Agent::offer_to_feed() {
  return {ticket_.node_address.empty() ? tasks_.step().node_name : ticket_.node_address,
          feed_->offer(env_)};
}

void Agent::open_world() {
  feed_->admit_children();
  bridge_->open_world();
}

void Agent::tick() {
  if (!tasks_.are_suspended()) node_->tick();
  may_sleep_ = !node_->needs_ticks();
}

void Agent::trace(const std::string& text) {
  if (settings_.trace) write_all(launch::voice_fd, render_trace(tasks_.step().node_name, text));
}

void Agent::say(const Message& message) {
  write_all(launch::voice_fd, render({message}, ticket_.manner));
}

// Where there is no srun to tell. Our own tasks go even if the controller cannot be reached.
void Agent::cancel_step() {
  const std::string scancel = find_slurm_command("scancel", env_);
  // Without --signal the controller sends SIGKILL. With it, scancel would call each node itself,
  // and this one may kill it first (_cancel_step_id in src/scancel/scancel.c, 22.05 to 26.05).
  capture({scancel, tasks_.step().id()}, env_.select({"SLURM_CONF"}), 5000);
  tasks_.kill_all();
}

void Agent::broke(const char* what) {
  tasks_.reply_to_all(launch::Unchecked{what});
  if (!node_ || std::exchange(failed_, true)) return loop_.stop();
  node_->fail(what);
}

void Agent::leave() {
  exit_by_ = std::chrono::steady_clock::now() + delay::flush;
  exit_.start_in({});
}

void Agent::exit_when_flushed() {
  const auto has_unsent = [this] {
    return hub_->has_unsent() || (family_ && family_->has_unsent());
  };
  if (exit_by_ && has_unsent() && std::chrono::steady_clock::now() < *exit_by_) {
    return exit_.start_in(io::Duration(1));
  }
  if (exit_by_ && !failed_) hub_->finish();
  loop_.stop();
}

}  // namespace mpicheck::agent
