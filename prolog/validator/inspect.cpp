// `mpi-check inspect`.
#include <fmt/format.h>
#include <unistd.h>

#include "check/findings/findings.hpp"
#include "check/json.hpp"
#include "check/site/slurm_conf.hpp"
#include "prolog/validator/commands.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {
namespace {

std::string row(std::string_view label, const std::string& text) {
  return fmt::format("{:<9} {}\n", label, printable(text));
}

std::string describe_program(const Facts& facts, const Assessment& assessment) {
  const Target& target = facts.target;
  std::string text = row("program", target.path);
  if (!target.through.empty()) text += row("behind", join(target.through, ", "));
  if (!target.mpi4py.empty()) text += row("imports", target.mpi4py);
  for (const Runtime& runtime : facts.runtimes) {
    const Object& object = runtime.object;
    text += row("runtime", runtime.title());
    if (object.needed_by.empty()) continue;
    text += row("", fmt::format("{} = {}", join(object.chain(), " -> "), object.path));
  }
  for (const Client& client : assessment.speaks) {
    text += row("speaks", name_of(client.flavor) + (client.library.empty() ? ", built in" : ""));
    if (client.library.empty()) continue;
    text += row("", fmt::format("{} -> {}{}", facts.runtime()->object.name, client.library,
                                client.route == Route::Nowhere ? " (not found)" : ""));
  }
  return text;
}

std::string describe_verdict(const Facts& facts, const Situation& situation, Verdict verdict) {
  if (verdict == Verdict::Match || verdict == Verdict::Mismatch) {
    return fmt::format("{} under --mpi={}", name_of(verdict), situation.served);
  }
  if (verdict == Verdict::NotMpi || facts.target.kind == Target::Kind::Broken) {
    return name_of(verdict);
  }
  const char* reason = facts.target.kind == Target::Kind::Launcher ? "it starts MPI programs itself"
                       : facts.runtime()                           ? "this release is not known"
                                         : "no MPI is in sight, but one could be started or loaded";
  return fmt::format("{}: {}", name_of(verdict), reason);
}

std::string describe_outcome(const Assessment& assessment, bool colour) {
  constexpr std::array texts = {"works", "may fail", "runs as separate copies of rank 0", "fails",
                                "unknown"};
  const Outcome outcome = assessment.outcome;
  const Severity severity = outcome == Outcome::Works     ? Severity::Info
                            : outcome == Outcome::MayFail ? Severity::Warning
                                                          : Severity::Error;
  std::string text = painted(texts.at(static_cast<size_t>(outcome)), severity, colour);
  for (const Finding& finding : assessment.findings) {
    if (finding.about_server || finding.severity == Severity::Error) {
      text += fmt::format(" [{}]", id_of(finding.kind));
    }
  }
  return text;
}

int exit_status(const Assessment& assessment) {
  if (assessment.has(Severity::Error)) return would_fail;
  const Verdict verdict = assessment.verdict;
  return verdict == Verdict::Match || verdict == Verdict::NotMpi ? fine : undetermined;
}

}  // namespace

int inspect(const Words& command, const InspectOptions& options) {
  Situation situation = Situation::on_this_node(Environment::current(), own_installation());
  const SlurmConf conf = SlurmConf::load(situation.env);
  const std::string site_default = conf.get("MpiDefault").empty() ? "none" : conf.get("MpiDefault");
  if (!situation.env.has("SLURM_MPI_TYPE")) situation.served = site_default;
  if (!options.type.empty()) situation = under_type(situation, lower(trim(options.type)));
  if (!parse_server(situation.served)) {
    return usage_error("unknown --mpi type \"" + situation.served +
                       "\"; use none, pmi2, pmix, pmix_vN or cray_shasta");
  }
  if (!options.tasks_per_node.empty()) {
    situation.layout = Layout::parse(options.tasks_per_node, "block");
    if (!situation.layout) {
      return usage_error("cannot read --tasks-per-node=" + options.tasks_per_node +
                         "; write it as in 3,1 or 4(x2)");
    }
    situation.local_tasks = situation.layout->most_per_node();
  }

  const Facts facts = Facts::gather(command, situation.env, Occasion::Inspection);
  Assessment assessment = assess(facts, situation);
  if (options.type.empty() && conf.path().empty() && !situation.env.has("SLURM_MPI_TYPE")) {
    for (Finding& finding : assessment.findings) {
      if (!finding.about_server) continue;
      finding.severity = Severity::Warning;
      finding.evidence.emplace_back("no slurm.conf was found, so --mpi=none is only assumed");
    }
  }
  if (options.symbols) findings::duplicate_symbols(facts, assessment.findings);
  std::map<std::string, Assessment> outcomes;
  Words types = situation.installed_types;
  if (types.empty()) types = {"none", "pmi2", "pmix", "cray_shasta"};
  for (const std::string& type : types) {
    if (!assessment.speaks.empty() || assessment.verdict == Verdict::Mismatch) {
      outcomes[type] = assess(facts, under_type(situation, type));
    }
  }

  std::string text;
  if (options.json) {
    text = to_json(facts, situation, assessment, {{"default", site_default}}, outcomes) + "\n";
  } else {
    const bool colour = wants_colour();
    text = describe_program(facts, assessment);
    text += row("verdict", describe_verdict(facts, situation, assessment.verdict));
    if (!outcomes.empty()) text += fmt::format("\n{:<22} without --mpi-check\n", "--mpi");
    for (const auto& [type, outcome] : outcomes) {
      text +=
          fmt::format("{:<22} {}\n", printable(type) + (type == site_default ? " (default)" : ""),
                      describe_outcome(outcome, colour));
    }
    for (const Finding& finding : assessment.findings) {
      text += "\n" + render(finding.message(), colour);
    }
  }
  write_all(STDOUT_FILENO, text);
  _exit(exit_status(assessment));  // Faster than unmapping each library in turn.
}

}  // namespace mpicheck::validator
