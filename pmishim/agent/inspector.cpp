#include "pmishim/agent/inspector.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "check/program/container_signs.hpp"
#include "pmishim/agent/container_faults.hpp"
#include "pmishim/agent/container_view.hpp"

namespace mpicheck::agent {

const Facts& Inspector::facts_for(const launch::Ask& ask) {
  Words variables = variables_that_matter(ask.env).entries();
  for (const Known& known : known_) {
    const Words& command = known.facts.command;
    if (known.folder == ask.folder && known.variables == variables &&
        (known.facts.target.reads_arguments ? command == ask.command
                                            : command[0] == ask.command[0])) {
      return known.facts;
    }
  }
  const ContainerView view;
  checked(chdir(ask.folder.c_str()), "entering the task's folder");
  known_.push_back(
      {ask.folder, std::move(variables), Facts::gather(ask.command, ask.env, Occasion::Launch)});
  return known_.back().facts;
}

const launch::Passage& Inspector::passage_for(const launch::Ask& ask) {
  const auto [known, is_new] = passages_.try_emplace(ask.command);
  if (!is_new) return known->second;
  const ContainerView view;
  checked(chdir(ask.folder.c_str()), "entering the task's folder");
  known->second = find_passage(ask.command, ask.env, step_);
  return known->second;
}

Situation& Inspector::situation_for(const launch::Ask& ask, const Facts& facts) {
  if (!situation_) {
    situation_ = Situation::on_this_node(ask.env, as_tasks_see(ask.ticket.installation));
  }
  Situation& situation = *situation_;
  situation.layout = step_.layout;
  situation.local_tasks = static_cast<int>(step_.local_ranks.size());
  situation.env = ask.env;
  situation.ticket = ask.ticket;
  // Only where it can matter: the look-up may go to the site's directory server.
  const bool open_mpi = facts.runtime() != nullptr && facts.runtime()->family == &open_mpi_family;
  if (open_mpi && !ask.env.has("HOME") && situation.dropped_home.empty()) {
    const passwd* user = getpwuid(getuid());
    situation.dropped_home = user ? user->pw_dir : "/";
  }
  return situation;
}

Inspection Inspector::inspect(const launch::Ask& ask, pid_t task) {
  const Facts& facts = facts_for(ask);
  const Situation& situation = situation_for(ask, facts);
  const Assessment assessment = assess(facts, situation);
  Inspection result{make_plan(facts, assessment, situation, ask.ticket)};
  if (Offer& offer = result.plan.offer; offer.for_anything) offer.passage = passage_for(ask);
  if (tasks_are_contained()) avoid_container_faults(result.plan, ask, situation.server(), getuid());
  const Plan& plan = result.plan;
  if (plan.need == Need::Either || plan.need == Need::Bridge) {
    result.view = View::of_task(task, facts, plan.offer, ask.env);
  }
  result.summary = fmt::format("{} is {} under --mpi={} and mode {}; it needs {}", facts.subject(),
                               name_of(assessment.verdict), situation.served,
                               name_of(ask.ticket.mode), describe(plan.need));
  if (ask.ticket.syslog && drafted_.insert({&facts, ask.ticket.app}).second) {
    const Drafter drafter{facts, situation, assessment, step_};
    result.draft_on_slurm =
        drafter.at_start(plan.need == Need::Refusal ? Handling::Refused : Handling::Ran);
    result.draft_on_bridge = drafter.at_start(Handling::Bridged);
    result.draft_on_call =
        drafter.when_seen(refuses(plan.on_call) ? Handling::Refused : Handling::Bridged, facts);
    if (refuses(plan.on_call)) result.draft_on_call.knows = Draft::Knows::Proof;
  }
  return result;
}

}  // namespace mpicheck::agent
