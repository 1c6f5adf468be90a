#include "prolog/validator/inspect/judgement.hpp"

#include "base/search_path.hpp"
#include "check/findings/findings.hpp"
#include "check/site/plugstack.hpp"
#include "check/site/slurm_conf.hpp"
#include "launch/site_options.hpp"

namespace mpicheck::validator {
namespace {

Mode default_mode_in(const SlurmConf& conf) {
  for (const PluginLine& line : our_plugstack_lines(conf.plugstack_path())) {
    if (!line.obstacle.empty()) continue;
    const SiteOptions site = SiteOptions::parse(line.arguments());
    return site.scope.mode_for({}, site.default_mode);
  }
  return Mode::Off;
}

bool calls_mpi(const ElfFile& elf) {
  return any(elf.imports(), [](std::string_view symbol) {
    return starts_with_any(symbol, {"MPI_", "PMPI_", "mpi_init_"});
  });
}

// The program that loads a library starts MPI for it, and may bring libraries and an MPI along.
void allow_for_its_program(Facts& facts) {
  facts.calls_init = facts.runtime() != nullptr;
  facts.opaque |= calls_mpi(*facts.target.elf);
  for (Finding& finding : facts.findings) {
    if (finding.kind != Kind::MissingLibrary) continue;
    finding.severity = Severity::Warning;
    finding.evidence.emplace_back(
        "This may be harmless, because the program that loads this library may supply the missing "
        "one.");
  }
}

// No type works then, since a program learns of its server from variables.
void cut_off(const Facts& facts, const Situation& situation, Assessment& assessment) {
  if (assessment.speaks.empty() || (situation.layout && situation.layout->tasks() == 1)) return;
  assessment.findings = facts.findings;
  const bool runs_alone = !facts.runtime()->family->abi.empty() && !assessment.has(Severity::Error);
  assessment.verdict = Verdict::Mismatch;
  assessment.outcome = runs_alone ? Outcome::RunsAlone : Outcome::Fails;
  assessment.findings.push_back(
      {Kind::PmiMismatch,
       Severity::Error,
       facts.subject() + " cannot find its other ranks: the container drops Slurm's variables",
       {"Options such as --cleanenv and --containall have that effect."},
       "Take that option out, or use srun --mpi-check."});
}

}  // namespace

Premises Premises::of_this_node(const InspectOptions& options) {
  Premises premises{Situation::on_this_node(Environment::current(), own_installation()), options};
  Situation& situation = premises.situation;
  const SlurmConf conf = SlurmConf::load(situation.env);
  const bool has_variable = situation.env.has("SLURM_MPI_TYPE");
  premises.default_type = conf.get("MpiDefault").empty() ? "none" : conf.get("MpiDefault");
  premises.type_is_assumed = options.type.empty() && conf.path().empty() && !has_variable;
  premises.default_mode = default_mode_in(conf);
  premises.colour = wants_colour();
  if (!has_variable) situation.served = premises.default_type;
  if (!options.type.empty()) situation = under_type(situation, lower(trim(options.type)));
  if (!parse_server(situation.served)) throw UsageError(unknown_type(situation.served));
  if (!options.tasks_per_node.empty()) {
    situation.layout = Layout::parse(options.tasks_per_node, "block");
    if (!situation.layout) {
      throw UsageError("cannot read --tasks-per-node=" + options.tasks_per_node +
                       "; write it as in 3,1 or 4(x2)");
    }
    situation.local_tasks = situation.layout->most_per_node();
  }
  return premises;
}

void Judgement::cast_doubt() {
  in_doubt = true;
  for (Finding& finding : assessment.findings) {
    finding.severity = std::min(finding.severity, Severity::Warning);
  }
}

ExitStatus Judgement::status() const {
  if (assessment.has(Severity::Error)) return would_fail;
  const Verdict verdict = assessment.verdict;
  return (verdict == Verdict::Match && !in_doubt) || verdict == Verdict::NotMpi ? fine
                                                                                : undetermined;
}

Facts gather(Words command, const Environment& env) {
  if (ends_with(command[0], ".py")) {
    const std::string path = resolve_like_slurm(command[0], env);
    if (read_file(path, 2).value_or("#!") != "#!") {
      if (!exists(command[0])) command[0] = path;
      command.insert(command.begin(), "python3");
    }
  }
  Facts facts = Facts::gather(command, env, Occasion::Inspection);
  if (is_library(facts)) allow_for_its_program(facts);
  return facts;
}

Judgement judge(Facts facts, const Premises& premises) {
  const auto assess_in = [&](const Situation& situation) {
    Assessment assessment = assess(facts, situation);
    if (premises.drops_variables) cut_off(facts, situation, assessment);
    return assessment;
  };
  const Situation& situation = premises.situation;
  Assessment assessment = assess_in(situation);
  for (Finding& finding : assessment.findings) {
    if (!premises.type_is_assumed || !finding.about_server) continue;
    finding.severity = Severity::Warning;
    finding.evidence.emplace_back("no slurm.conf was found, so --mpi=none is only assumed");
  }
  if (premises.options.symbols) findings::duplicate_symbols(facts, assessment.findings);
  std::map<std::string, Assessment> outcomes;
  Words types = situation.installed_types;
  if (types.empty()) types = {"none", "pmi2", "pmix", "cray_shasta"};
  if (!assessment.speaks.empty() || assessment.verdict == Verdict::Mismatch) {
    for (const std::string& type : types) outcomes[type] = assess_in(under_type(situation, type));
  }
  Judgement judgement{std::move(facts), situation, std::move(assessment), std::move(outcomes)};
  if (judgement.facts.target.hides_edits) judgement.cast_doubt();
  return judgement;
}

bool is_library(const Facts& facts) {
  return facts.image && facts.target.elf->is_library();
}

bool lacks_its_mpi(const Facts& facts) {
  if (facts.runtime() || !facts.image) return false;
  return calls_mpi(*facts.image->program().elf) ||
         any(facts.image->listing().missing(),
             [](const std::string& name) { return starts_with(name, "libmpi"); });
}

std::string unknown_type(const std::string& type) {
  return "unknown --mpi type \"" + type + "\"; use none, pmi2, pmix, pmix_vN or cray_shasta";
}

}  // namespace mpicheck::validator
