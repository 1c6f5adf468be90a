#include "spank/watcher/judge.hpp"

#include <unistd.h>

#include "check/farm.hpp"
#include "check/plan.hpp"
#include "check/program/behind.hpp"
#include "launch/bridged_environment.hpp"
#include "report/render.hpp"

namespace mpicheck::watcher {
namespace {

// With these, a program finds the server of Slurm, or of an mpirun that a script has started.
constexpr std::array server_variables = {"PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"};

// Hydra and Open MPI's mpirun set these. Their PMI_FD would look like Slurm's.
constexpr std::array mpirun_variables = {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_SIZE"};

bool has_two_mpis(const Assessment& assessment) {
  return any(assessment.findings, [](const Finding& one) { return one.kind == Kind::TwoMpis; });
}

}  // namespace

const Situation& Judge::situation() {
  if (!situation_) {
    situation_ = Situation::on_this_node(env_, {brief_.ticket.installation});
    situation_->layout = step_.layout;
    situation_->local_tasks = static_cast<int>(step_.local_ranks.size());
    situation_->ticket = brief_.ticket;
  }
  return *situation_;
}

const Facts& Judge::command() {
  if (!command_) command_ = Facts::gather(brief_.command, env_, Occasion::Launch);
  return *command_;
}

void Judge::draft_command() {
  if (!ledger_.logbook().is_on_duty() || is_bridged()) return;
  ledger_.keep(
      Drafter{command(), situation(), assess(command(), situation()), step_}.at_start(handling()));
}

// A mismatch on Slurm's server is left to report(), since it takes several tasks to be one.
void Judge::draft_program(const Facts& facts, const Situation& seen) {
  if (!ledger_.logbook().is_on_duty() || !facts.calls_init) return;
  const Assessment assessment = assess(facts, seen);
  if (assessment.verdict == Verdict::Mismatch && !is_bridged()) return;
  ledger_.keep(Drafter{facts, seen, assessment, step_}.when_seen(handling(), command()));
}

std::optional<Judge::Fault> Judge::judge(Facts facts, Situation situation) const {
  Assessment assessment = assess(facts, situation);
  if (!facts.calls_init || (assessment.verdict != Verdict::Mismatch && !has_two_mpis(assessment))) {
    return std::nullopt;
  }
  return Fault{std::move(facts), std::move(situation), std::move(assessment)};
}

std::optional<Judge::Fault> Judge::fault_in(Image image) {
  const Environment env = image.env();
  const auto is_lost = [&](const char* name) { return env_.has(name) && !env.has(name); };
  const auto is_kept = [&](const char* name) { return env.has(name); };
  const auto is_new = [&](const char* name) { return env.has(name) && !env_.has(name); };
  const bool has_other_server = any(server_variables, is_new) || is_new(launch::bridged_variable) ||
                                any(mpirun_variables, is_new);
  const bool is_cut_off = !any(server_variables, is_kept) &&
                          (any(server_variables, is_lost) || is_lost("SLURM_STEP_ID"));
  if (has_other_server) return std::nullopt;
  Facts facts = Facts::of_process(brief_.command, std::move(image));
  if (!facts.runtime()) return std::nullopt;

  Situation seen = situation();
  const bool is_served = is_bridged() && !is_cut_off && !needs_missing_pmix(*facts.runtime(), seen);
  seen.env = env;
  // As plain Slurm would have started it.
  if (is_served) seen.env.apply(edits_to_leave_bridge(env));
  if (is_served || !(is_bridged() || is_cut_off)) draft_program(facts, seen);
  if (is_served) return std::nullopt;
  auto fault = judge(std::move(facts), is_cut_off ? under_type(seen, "none") : seen);
  if (!fault || !is_cut_off) return fault;
  for (Finding& finding : fault->assessment.findings) {
    if (!finding.about_server) continue;
    finding.sentence =
        fault->facts.subject() +
        " was started without the environment variables that it needs to find the other tasks";
    finding.remedy =
        "To run the tasks as one MPI job, use --mpi-check, and make sure that no script or env -i "
        "removes the PMI_* and PMIX_* variables.";
  }
  return fault;
}

std::optional<Judge::Fault> Judge::fault_in_script() {
  if (is_bridged()) return std::nullopt;
  for (Target& target : named_in_script(Target::find(brief_.command, env_), env_)) {
    Facts facts = Facts::of_target(brief_.command, std::move(target), env_, Occasion::Launch);
    if (!facts.runtime()) continue;
    if (auto fault = judge(std::move(facts), situation())) return fault;
  }
  return std::nullopt;
}

void Judge::report(const Fault& fault, const std::string& evidence) {
  const Facts& at_start = command();
  const Assessment first = assess(at_start, situation());
  const Messages said =
      is_bridged() ? Messages() : make_plan(at_start, first, situation(), brief_.ticket).on_slurm;
  const std::string sign = sign_of_farm(at_start, fault.assessment, situation(), brief_.ticket);
  Messages messages;
  for (const Finding& finding : fault.assessment.findings) {
    const auto is_the_same = [&](const Message& old) { return old.kind == finding.kind; };
    // Of two MPIs, it is chance which one is judged against the server.
    const bool is_cause = has_two_mpis(fault.assessment) ? finding.kind == Kind::TwoMpis
                                                         : finding.severity == Severity::Error;
    if (!is_cause || any(said, is_the_same)) continue;
    Message& message = messages.emplace_back(finding.message());
    message.severity = Severity::Warning;
    message.evidence.push_back(evidence);
    if (finding.about_server && !sign.empty() && !is_bridged()) word_for_farm(message, sign);
  }
  if (messages.empty()) return;
  write_all(STDERR_FILENO, render(messages, brief_.ticket.manner));
  Draft draft = Drafter{fault.facts, fault.situation, fault.assessment, step_}.when_seen(
      Handling::Ran, at_start);
  draft.knows = Draft::Knows::Proof;
  ledger_.keep(draft);
  ledger_.logbook().name();
}

}  // namespace mpicheck::watcher
