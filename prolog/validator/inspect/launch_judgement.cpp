#include "prolog/validator/inspect/launch_judgement.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/search_path.hpp"
#include "check/batch/options.hpp"
#include "check/batch/own_launcher.hpp"
#include "check/plan.hpp"
#include "prolog/validator/inspect/subjects.hpp"

namespace mpicheck::validator {
namespace {

using batch::Launch;

// Each of the following functions that returns a string returns an obstacle, or nothing.

// A folder that is not there may be made by the script, so a path is followed by its text.
std::string enter_folder(const Launch& launch, Words& command) {
  if (launch.folder && chdir(launch.folder->c_str()) == 0) return "";
  checked(chdir("/"), "chdir");
  if (!contains(command[0], "/")) return "";
  const auto path = batch::path_from(launch.folder, command[0]);
  if (!path) return "the folder of " + command[0] + " is known only when the script runs";
  command[0] = *path;
  return "";
}

// Reading someone's script must not start the engine and the image that it names.
std::string container_obstacle(const Launch& launch, const Words& command,
                               const std::string& type) {
  if (!container_started_by(command, launch.env)) return "";
  if (!launch.by_srun()) return "it starts a container";
  return fmt::format("it starts a container; to look inside: mpi-check inspect --mpi={} {}", type,
                     shell_words(command));
}

// What is missing here may be there when the job runs.
std::string absence(const Launch& launch, const Facts& facts) {
  const Target& target = facts.target;
  for (const batch::Argument& word : launch.command) {
    if (!word.known && word.text == target.label) return batch::unknown_word(word);
  }
  if (target.kind == Target::Kind::Broken && target.elf->state() == ElfFile::State::Missing) {
    if (!contains(target.label, "/")) return target.label + " is not on PATH";
    return batch::path_from(launch.folder, target.label).value_or(target.label) + " does not exist";
  }
  if (launch.doubts.empty() || !facts.image || facts.image->listing().missing().empty()) return "";
  return fmt::format("{} needs {}, which the dynamic loader cannot find now", target.label,
                     join(facts.image->listing().missing(), ", "));
}

Premises premises_of(const Launch& launch, Premises premises) {
  Situation& situation = premises.situation;
  situation.env = launch.env;
  situation = under_type(situation, launch.type.value_or(premises.default_type));
  premises.type_is_assumed &= !launch.type;
  if (launch.layout) situation.layout = launch.layout;
  if (situation.layout) situation.local_tasks = situation.layout->most_per_node();
  return premises;
}

// srun itself fails then, whatever the program.
std::optional<Finding> missing_type(const Situation& situation) {
  const Words& installed = situation.installed_types;
  if (parse_server(situation.served) == Server::None || installed.empty() ||
      has(installed, situation.served)) {
    return std::nullopt;
  }
  return {{Kind::MpiPlugin,
           Severity::Error,
           "this cluster has no --mpi=" + situation.served,
           {},
           "Use one of " + join(installed, ", ") + "."}};
}

Treatment treatment_of(const Judgement& judgement, const Ticket& ticket) {
  const Findings& findings = judgement.assessment.findings;
  if (ticket.mode <= Mode::Audit) return Treatment::None;
  const Plan plan = make_plan(judgement.facts, judgement.assessment, judgement.situation, ticket);
  if (plan.need == Need::Refusal || refuses(plan.on_call)) return Treatment::Refused;
  const bool is_bridged = plan.need == Need::Bridge || plan.need == Need::Either;
  const auto is_cured = [&](const Finding& finding) {
    return is_bridged ? finding.repair != Repair::None
                      : finding.repair == Repair::Edit && !plan.cures.empty();
  };
  const auto stays_fatal = [&](auto& one) {
    return one.severity == Severity::Error && !is_cured(one);
  };
  return any(findings, is_cured) && !any(findings, stays_fatal) ? Treatment::Repaired
                                                                : Treatment::None;
}

std::string judge_srun(LaunchJudgement& result, Facts facts, const Premises& premises) {
  const Situation& situation = premises.situation;
  if (const auto finding = missing_type(situation)) {
    result.judgement = {std::move(facts), situation, {Verdict::Undetermined, Outcome::Fails}};
    result.judgement->assessment.findings = {*finding};
    return "";
  }
  if (!parse_server(situation.served)) return unknown_type(situation.served);
  Ticket& ticket = result.launch.ticket;
  if (!ticket.asked) ticket.mode = premises.default_mode;
  result.treatment =
      treatment_of(result.judgement.emplace(judge(std::move(facts), premises)), ticket);
  return "";
}

std::string judge_mpirun(LaunchJudgement& result, Facts facts, const Premises& premises) {
  const Launch& launch = result.launch;
  result.launcher = resolve_like_shell(launch.launcher, launch.launcher_env);
  if (!exists(result.launcher)) return launch.launcher + " was not found";
  const auto launcher = batch::OwnLauncher::recognise(result.launcher);
  if (!launcher) return result.launcher + " is not a launcher of Open MPI, MPICH or Intel MPI";
  Assessment assessment = batch::assess_under(*launcher, facts, premises.situation);
  result.judgement = {std::move(facts), premises.situation, std::move(assessment)};
  return "";
}

std::string try_to_judge(LaunchJudgement& result, const Premises& general) {
  const Launch& launch = result.launch;
  const Premises premises = premises_of(launch, general);
  Words command = batch::texts_of(launch.command);
  if (command[0].empty()) return "the program's name is empty";
  std::string obstacle = enter_folder(launch, command);
  if (obstacle.empty()) obstacle = container_obstacle(launch, command, premises.situation.served);
  if (!obstacle.empty()) return obstacle;
  Facts facts = Facts::gather(command, launch.env, Occasion::Inspection);
  obstacle = absence(launch, facts);
  if (!obstacle.empty()) return obstacle;
  return (launch.by_srun() ? judge_srun : judge_mpirun)(result, std::move(facts), premises);
}

}  // namespace

ExitStatus LaunchJudgement::status() const {
  if (!judgement) return undetermined;
  return treatment == Treatment::Repaired && !judgement->in_doubt ? fine : judgement->status();
}

LaunchJudgement judge_launch(Launch launch, const Premises& premises) {
  LaunchJudgement result{std::move(launch)};
  if (result.launch.obstacle.empty()) result.launch.obstacle = try_to_judge(result, premises);
  auto& judgement = result.judgement;
  if (judgement && (!result.launch.doubts.empty() || judgement->facts.target.hides_edits)) {
    judgement->cast_doubt();
  }
  return result;
}

}  // namespace mpicheck::validator
