// `mpi-check prolog`: each of Slurm's prologs has its own rules for output and exit status.
#include <unistd.h>

#include "base/preload.hpp"
#include "check/plan.hpp"
#include "check/report.hpp"
#include "check/site/slurm_files.hpp"
#include "prolog/validator/commands.hpp"
#include "prolog/validator/node_checks.hpp"

namespace mpicheck::validator {
namespace {

struct Checked {
  std::string report;
  bool doomed = false;  // by --mpi, which does not depend on the host that we ask from
};

Checked check_command(const Words& command, const Environment& env, const char* counts_variable) {
  Situation situation;
  situation.env = env;
  situation.served = env.find("SLURM_MPI_TYPE").value_or("none");
  situation.layout = Layout::parse(env.get(counts_variable), env.get("SLURM_DISTRIBUTION"));
  situation.installation = own_installation();
  situation.installed_types = installed_mpi_types(find_plugin_folders(SlurmConf::load(env), env));
  const Facts facts = Facts::gather(command, env, Occasion::Inspection);
  const Assessment assessment = assess(facts, situation);

  Ticket ticket = Ticket::parse(env.get(handoff::ticket)).value_or(Ticket{});
  const Mode mode = ticket.mode;
  if (mode == Mode::Off) ticket.mode = Mode::Warn;
  const Plan plan = make_plan(facts, assessment, situation, ticket, true);
  // Unchecked copies of rank 0 under "none" may be a task farm's intent.
  const bool farm = mode == Mode::Off && assessment.outcome == Outcome::RunsAlone &&
                    situation.server() == Server::None;
  const bool wrong_server = any(assessment.findings, [](const Finding& finding) {
    return finding.about_server && finding.severity == Severity::Error;
  });
  return {join(plan.report, ""),
          wrong_server && !farm && (mode == Mode::Off || mode == Mode::Strict)};
}

// A non-zero exit drains the node, so nothing of the job's is looked at.
int node_prolog(const Environment& env) {
  int status = fine;
  for (const Finding& finding : check_node(env.select({"SLURM_CONF="}), own_installation())) {
    if (finding.severity != Severity::Info) write_all(STDERR_FILENO, describe(finding));
    if (finding.severity == Severity::Error) status = would_fail;
  }
  return status;
}

// Slurm reads stdout and stderr as commands, and a non-zero exit ends the task.
int task_prolog(Environment env) {
  Words command = split(env.get(handoff::arguments), handoff::argument_separator);
  command.insert(command.begin(), env.get(handoff::program));
  if (command[0].empty() || env.number("SLURM_PROCID", 0) != 0) return fine;
  restore_preload(env);
  for (const std::string& line :
       split(check_command(command, env, "SLURM_STEP_TASKS_PER_NODE").report, "\n")) {
    write_all(STDOUT_FILENO, "print " + line + "\n");
  }
  return fine;
}

// This host's libraries may differ from the nodes', so only a wrong --mpi fails the prolog.
int srun_prolog(const Words& command, const Environment& env) {
  if (command.empty() || command[0].empty()) return fine;
  const Checked checked = check_command(command, env, "SLURM_TASKS_PER_NODE");
  write_all(STDERR_FILENO, checked.report);
  return checked.doomed ? would_fail : fine;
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
