#include "check/assessment.hpp"

#include <fmt/format.h>

#include "check/findings/findings.hpp"
#include "check/offer.hpp"

namespace mpicheck {
namespace {

std::vector<Client> clients_in_use(const Runtime& runtime, const Environment& env) {
  std::vector<Client> clients;
  for (const Server server : all_servers) {
    const Client* client = runtime.family->attempt(runtime, env, server).client;
    if (client && !any(clients, [&](auto& known) { return known.flavor == client->flavor; })) {
      clients.push_back(*client);
    }
  }
  return clients;
}

void judge_runtime(const Facts& facts, const Situation& situation, Assessment& result) {
  const Runtime& runtime = *facts.runtime();
  Environment env = situation.env;
  env.apply(facts.target.edits);
  Attempt attempt = runtime.family->attempt(runtime, env, situation.server());
  const bool cut_off = attempt.client && attempt.client->route == Route::Srun &&
                       findings::libpmi_obstacle(facts, situation);
  const bool connects =
      attempt.client && !cut_off && reaches(attempt.client->route, situation.server());
  attempt.runs_alone &=
      attempt.client && !cut_off && attempt.client->route != Route::Nowhere &&
      !(attempt.client->route == Route::HydraWire && situation.server() == Server::Pmi2);
  result.speaks = clients_in_use(runtime, env);
  const findings::Launch launch{facts, runtime, situation, env, attempt, connects};
  // One task that runs alone is the right world.
  if (!connects && attempt.runs_alone && situation.layout && situation.layout->tasks() == 1 &&
      !runtime.family->abi.empty()) {
    result.verdict = Verdict::Match;
    result.outcome = Outcome::Works;
    return findings::weak_spawn(launch, result.findings);
  }
  if (connects) result.route = attempt.client->route;
  result.verdict = connects ? Verdict::Match : Verdict::Mismatch;
  result.outcome = connects             ? Outcome::Works
                   : attempt.runs_alone ? Outcome::RunsAlone
                                        : Outcome::Fails;
  for (const auto find : findings::of_launch) find(launch, result.findings);
}

Assessment judge(const Facts& facts, const Situation& situation) {
  Assessment result;
  result.findings = facts.findings;
  findings::nested_launcher(facts, situation, result.findings);
  const Runtime* runtime = facts.runtime();
  if (runtime && !runtime->clients.empty() && parse_server(situation.served)) {
    judge_runtime(facts, situation, result);
  } else if (!runtime && !facts.opaque) {
    result.verdict = Verdict::NotMpi;
    result.outcome = Outcome::Works;
  }
  for (const Finding& finding : result.findings) {
    const bool is_the_mismatch = result.verdict == Verdict::Mismatch && finding.about_server;
    if (finding.severity == Severity::Error && !is_the_mismatch) result.outcome = Outcome::Fails;
    if (finding.about_server && result.outcome == Outcome::Works) result.outcome = Outcome::MayFail;
  }
  return result;
}

// What a user must set for the launch to work on Slurm's server; nothing if that cannot be done.
std::optional<Edits> edits_to_work(const Assessment& assessment) {
  if (assessment.verdict != Verdict::Match) return std::nullopt;
  Edits edits;
  for (const Finding& finding : assessment.findings) {
    if (finding.repair == Repair::Bridge && finding.edits.empty()) return std::nullopt;
    if (finding.about_server) extend(edits, finding.edits);
  }
  return edits;
}

std::string srun_command(const Facts& facts, const Situation& situation, const std::string& option,
                         const Edits& edits) {
  Words words = {"srun"};
  if (const auto& layout = situation.layout) {
    extend(words, {fmt::format("-N{}", layout->nodes()), fmt::format("-n{}", layout->tasks())});
  }
  words.push_back(option);
  Words exports = {"--export=ALL"};
  Words unsets = {"env"};
  for (const Edit& edit : edits) {
    if (edit.kind == Edit::Kind::Set) exports.push_back(edit.name + "=" + edit.value);
    if (edit.kind == Edit::Kind::Unset) extend(unsets, {"-u", edit.name});
  }
  if (exports.size() > 1) words.push_back(join(exports, ","));
  if (unsets.size() > 1) extend(words, unsets);
  extend(words, facts.command);
  return shell_words(words);
}

// The present type if it can be made to work, else the first that can.
std::optional<std::string> working_command(const Facts& facts, const Situation& situation,
                                           const Assessment& present) {
  if (const auto edits = edits_to_work(present)) {
    return srun_command(facts, situation, "--mpi=" + situation.served, *edits);
  }
  for (const Server server : all_servers) {
    const std::string type = name_of(server);
    if (!situation.installed_types.empty() && !has(situation.installed_types, type)) continue;
    if (const auto edits = edits_to_work(judge(facts, under_type(situation, type)))) {
      return srun_command(facts, situation, "--mpi=" + type, *edits);
    }
  }
  return std::nullopt;
}

std::string remedy_for(const Facts& facts, const Situation& situation, const Assessment& present) {
  const auto command = working_command(facts, situation, present);
  if (!command && facts.runtime() && needs_missing_pmix(*facts.runtime(), situation)) {
    return "Start it with its own mpiexec, or ask your admin to build mpi-check with PMIx 4 or 5.";
  }
  return "This works: " + command.value_or(srun_command(facts, situation, "--mpi-check=fix", {}));
}

}  // namespace

std::string name_of(Verdict verdict) {
  constexpr std::array names = {"match", "mismatch", "undetermined", "not-mpi"};
  return names.at(static_cast<size_t>(verdict));
}

std::string name_of(Outcome outcome) {
  constexpr std::array names = {"works", "may-fail", "runs-alone", "fails", "unknown"};
  return names.at(static_cast<size_t>(outcome));
}

Situation under_type(Situation situation, const std::string& type) {
  if (parse_server(type) != situation.server()) {
    for (const char* name : {"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_VERSION"}) {
      situation.env.unset(name);
    }
    situation.env.apply({Edit::unset_prefix("PMI_")});
  }
  situation.served = type;
  return situation;
}

Assessment assess(const Facts& facts, const Situation& situation) {
  Assessment result = judge(facts, situation);
  std::string remedy;
  for (Finding& finding : result.findings) {
    if (!finding.about_server || !finding.remedy.empty()) continue;
    if (remedy.empty()) remedy = remedy_for(facts, situation, result);
    finding.remedy = remedy;
  }
  return result;
}

}  // namespace mpicheck
