#include "prolog/validator/inspect/describe.hpp"

#include <fmt/format.h>

#include "check/json.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {
namespace {

constexpr const char* hidden_edits =
    "a wrapper changes the environment in a way that mpi-check cannot predict";

std::string describe_program(const Facts& facts, const Assessment& assessment) {
  const Target& target = facts.target;
  std::string text = row(is_library(facts) ? "library" : "program", target.path);
  text += describe_front(target);
  if (!target.mpi4py.empty()) text += row("imports", target.mpi4py);
  for (const Runtime& runtime : facts.runtimes) {
    const Object& object = runtime.object;
    text += row("runtime", runtime.title());
    if (object.needed_by.empty()) continue;
    text += row("", fmt::format("{} = {}", join(object.chain(), " -> "), object.path));
  }
  for (const Client& client : assessment.speaks) {
    text += row("protocol", name_of(client.flavor) + (client.library.empty() ? ", built in" : ""));
    if (client.library.empty()) continue;
    text += row("", fmt::format("{} -> {}{}", facts.runtime()->object.name, client.library,
                                client.route == Route::Nowhere ? " (not found)" : ""));
  }
  return text;
}

std::string describe_verdict(const Judgement& judgement) {
  const Verdict verdict = judgement.assessment.verdict;
  if (verdict == Verdict::Match || verdict == Verdict::Mismatch) {
    return fmt::format("{}: the program is {} with --mpi={}", name_of(verdict),
                       verdict == Verdict::Match ? "compatible" : "not compatible",
                       judgement.situation.served);
  }
  if (verdict == Verdict::NotMpi) return "it does not use MPI";
  const std::string reason = why_undetermined(judgement);
  return "cannot tell" + (reason.empty() ? "" : ": " + reason);
}

}  // namespace

std::string row(std::string_view label, const std::string& text) {
  return fmt::format("{:<9} {}\n", label, printable(text));
}

std::string describe_outcome(const Assessment& assessment, bool colour) {
  constexpr std::array texts = {"works", "may fail", "runs as separate copies of rank 0", "fails",
                                "unknown"};
  const Outcome outcome = assessment.outcome;
  const Severity severity = outcome == Outcome::Works ? Severity::Info
                            : outcome == Outcome::MayFail || outcome == Outcome::Unknown
                                ? Severity::Warning
                                : Severity::Error;
  std::string text = painted(texts.at(static_cast<size_t>(outcome)), severity, colour);
  for (const Finding& finding : assessment.findings) {
    if (finding.about_server || finding.severity == Severity::Error) {
      text += fmt::format(" [{}]", id_of(finding.kind));
    }
  }
  return text;
}

std::string why_undetermined(const Judgement& judgement) {
  const Facts& facts = judgement.facts;
  if (judgement.assessment.verdict != Verdict::Undetermined ||
      facts.target.kind == Target::Kind::Broken) {
    return "";
  }
  if (facts.target.kind == Target::Kind::Launcher) return "it starts MPI programs itself";
  if (facts.runtime()) return "mpi-check does not know this release of the MPI library";
  if (lacks_its_mpi(facts)) return "it uses MPI, but no known MPI library was found for it";
  return "no MPI library was found, but the program could load one or start another program";
}

std::string describe_front(const Target& target) {
  std::string text;
  if (!target.through.empty()) text += row("behind", join(target.through, ", "));
  if (target.sight == Target::Sight::Possible) {
    text +=
        row("if", target.mpi4py.empty()
                      ? "the wrapper really starts this program, which is only one of its arguments"
                      : "the script really imports mpi4py, which is not certain");
  }
  if (target.hides_edits) text += row("doubt", hidden_edits);
  if (!target.separate_work.empty()) {
    text +=
        row("farm", "the tasks may be meant to run independently, because " + target.separate_work);
  }
  return text;
}

nlohmann::json json_of(const Judgement& judgement, const Premises& premises) {
  nlohmann::json result = as_json(judgement.facts, judgement.situation, judgement.assessment);
  const Target& target = judgement.facts.target;
  result["default"] = premises.default_type;
  constexpr std::array sights = {"direct", "written", "possible"};
  result["behind"] = target.through;
  result["sight"] = sights.at(static_cast<size_t>(target.sight));
  result["separate_work"] = nullptr;
  if (!target.separate_work.empty()) result["separate_work"] = target.separate_work;
  result["doubts"] = target.hides_edits ? Words{hidden_edits} : Words{};
  for (const auto& [type, other] : judgement.outcomes) {
    result["types"][type] = {{"verdict", name_of(other.verdict)},
                             {"outcome", name_of(other.outcome)}};
  }
  return result;
}

nlohmann::json json_without_program(const std::string& label, const Assessment& assessment,
                                    const Premises& premises) {
  Judgement judgement{{}, premises.situation, assessment};
  judgement.facts.target.label = label;
  return json_of(judgement, premises);
}

std::string describe(const Judgement& judgement, const Premises& premises, const Words& container) {
  if (premises.options.json) {
    nlohmann::json result = json_of(judgement, premises);
    if (!container.empty()) result["container"] = container;
    return one_line(result) + "\n";
  }
  std::string text = container.empty() ? "" : row("inside", shell_words(container));
  text += describe_program(judgement.facts, judgement.assessment);
  text += row("verdict", describe_verdict(judgement));
  if (!judgement.outcomes.empty()) text += fmt::format("\n{:<22} without --mpi-check\n", "--mpi");
  for (const auto& [type, outcome] : judgement.outcomes) {
    text += fmt::format("{:<22} {}\n",
                        printable(type) + (type == premises.default_type ? " (default)" : ""),
                        describe_outcome(outcome, premises.colour));
  }
  for (const Finding& finding : judgement.assessment.findings) {
    text += "\n" + render(finding.message(), premises.colour);
  }
  return text;
}

}  // namespace mpicheck::validator
