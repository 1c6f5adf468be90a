// `mpi-check prolog`: each of Slurm's prologs has its own rules for output and exit status.
#include <unistd.h>

#include "check/farm.hpp"
#include "check/plan.hpp"
#include "launch/preload.hpp"
#include "prolog/validator/commands.hpp"
#include "prolog/validator/node_checks.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {
namespace {

struct Checked {
  Assessment assessment;
  bool may_be_meant;   // the program may never start, or its tasks may be a farm
  std::string report;  // what the check would say under "warn"
};

Checked check_command(const Words& command, const Environment& env, const char* counts_variable) {
  Situation situation = Situation::on_this_node(env, own_installation());
  situation.layout = Layout::parse(env.get(counts_variable), env.get("SLURM_DISTRIBUTION"));
  const Facts facts = Facts::gather(command, env, Occasion::Inspection);
  const Assessment assessment = assess(facts, situation);
  Ticket ticket = Ticket::from(env);
  ticket.mode = Mode::Warn;
  const Plan plan = make_plan(facts, assessment, situation, ticket);
  const bool may_be_meant = facts.target.sight != Target::Sight::Direct ||
                            !sign_of_farm(facts, assessment, situation, ticket).empty();
  return {assessment, may_be_meant, render(plan.on_slurm, ticket.manner)};
}

// A non-zero exit drains the node, so nothing of the job's is looked at.
int node_prolog(const Environment& env) {
  int status = fine;
  for (const Finding& finding :
       check_node(env.select({"SLURM_CONF="}), own_installation(), Purpose::Draining)) {
    if (finding.severity != Severity::Info) write_all(STDERR_FILENO, render(finding.message()));
    if (finding.severity == Severity::Error) status = would_fail;
  }
  return status;
}

// Slurm reads stdout and stderr as commands, and a non-zero exit ends the task.
int task_prolog(Environment env) {
  Words command = split(env.get(handoff::arguments), handoff::argument_separator);
  command.insert(command.begin(),
                 env.find(handoff::program).value_or(env.get(handoff::shown_program)));
  if (command[0].empty() || env.number("SLURM_PROCID", 0) != 0) return fine;
  // The step's own check speaks, or has been turned off for it.
  if (const Ticket ticket = Ticket::from(env); ticket.mode != Mode::Off || ticket.asked) {
    return fine;
  }
  restore_preload(env);
  for (const std::string& line :
       split(check_command(command, env, "SLURM_STEP_TASKS_PER_NODE").report, "\n")) {
    write_all(STDOUT_FILENO, "print " + line + "\n");
  }
  return fine;
}

// A non-zero exit cancels the step. This host's libraries may differ from the nodes', so only a
// wrong --mpi does that, and only in a step that the plugin will not check.
int srun_prolog(const Words& command, const Environment& env) {
  if (command.empty() || command[0].empty() || Ticket::from(env).mode != Mode::Off) return fine;
  const Checked checked = check_command(command, env, "SLURM_TASKS_PER_NODE");
  // Separate copies under "none" may be what a task farm wants.
  const bool spared =
      checked.may_be_meant || (checked.assessment.outcome == Outcome::RunsAlone &&
                               parse_server(env.get("SLURM_MPI_TYPE")) == Server::None);
  for (const Finding& finding : checked.assessment.findings) {
    if (spared || !finding.about_server || finding.severity != Severity::Error) continue;
    write_all(STDERR_FILENO, render(finding.message(Action::RefusedInProlog)));
    return would_fail;
  }
  write_all(STDERR_FILENO, checked.report);
  return fine;
}

}  // namespace

int prolog(const Words& command) {
  const Environment env = Environment::current();
  const std::string context = env.get("SLURM_SCRIPT_CONTEXT");
  if (context.empty()) {
    return usage_error(
        "SLURM_SCRIPT_CONTEXT is not set: call this from a Prolog, SrunProlog or "
        "TaskProlog, or use `mpi-check node` or `mpi-check inspect`");
  }
  try {
    if (context == "prolog_slurmd") return node_prolog(env);
    if (context == "prolog_task") return task_prolog(env);
    if (context == "prolog_srun") return srun_prolog(command, env);
  } catch (const std::exception& error) {
    // A check that breaks must cost nobody a job or a node.
    const bool in_task = context == "prolog_task";
    write_all(in_task ? STDOUT_FILENO : STDERR_FILENO,
              (in_task ? "print mpi-check: " : "mpi-check: ") + printable(error.what()) + "\n");
  }
  return fine;
}

}  // namespace mpicheck::validator
