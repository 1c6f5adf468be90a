// A script with launch lines, or one such line.
#include <fmt/format.h>
#include <unistd.h>

#include "base/search_path.hpp"
#include "check/json.hpp"
#include "check/program/wrappers.hpp"
#include "prolog/validator/inspect/describe.hpp"
#include "prolog/validator/inspect/launch_judgement.hpp"
#include "prolog/validator/inspect/subjects.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {
namespace {

struct Script {
  std::string label;
  std::string text;
  Words parameters;
  std::optional<batch::Segment> sbatch;  // its options, if the command starts with it
};

bool is_shell_text(const std::string& path, std::string_view text) {
  if (contains(text, {"\0", 1}) || is_mpi_launcher(path)) return false;
  if (!starts_with(text, "#!")) return !ends_with(path, ".py");
  return any(split(text.substr(2, text.find('\n') - 2), " \t\r"), shell::is_shell);
}

bool is_launch_line(Words command) {
  while (!command.empty() && !batch::is_launcher_name(command[0])) {
    command = unwrap(command).value_or(Unwrapped{}).command;
  }
  return !command.empty();
}

std::optional<Script> find_script(Words command, const Environment& env) {
  if (is_launch_line(command)) return {{command[0], shell_words(command)}};
  std::optional<batch::Segment> sbatch;
  const Words rest(command.begin() + 1, command.end());
  if (base_name(command[0]) == "sbatch" && !rest.empty()) {
    const batch::CommandLine line = batch::read_srun_line(batch::known_arguments(rest));
    if (!line.obstacle.empty()) throw UsageError("after sbatch, " + line.obstacle);
    sbatch = line.segments[0];
    command = batch::texts_of(sbatch->command);
    if (command.empty()) throw UsageError("name a script after sbatch");
  } else if (shell::is_shell(command[0])) {
    const auto is_option = [](const std::string& word) { return starts_with(word, "-"); };
    const auto first = std::find_if_not(rest.begin(), rest.end(), is_option);
    if (first == rest.end()) return std::nullopt;
    if (has(Words(rest.begin(), first), "-c")) return {{command[0], *first}};
    command.assign(first, rest.end());
  }
  const std::string path = exists(command[0]) ? command[0] : resolve_like_slurm(command[0], env);
  if (!is_shell_text(path, read_file(path, 256).value_or("#!"))) {
    if (sbatch) throw UsageError(command[0] + " is not a shell script that can be read");
    return std::nullopt;
  }
  return {{command[0], read_file(path, batch::largest_script + 1).value_or(""),
           Words(command.begin() + 1, command.end()), sbatch}};
}

std::vector<batch::Launch> launches_in(const Script& script, const Premises& premises) {
  batch::Start start{premises.situation.env, real_path(".")};
  if (!premises.options.type.empty()) start.env.set("SLURM_MPI_TYPE", premises.situation.served);
  if (!script.parameters.empty()) start.parameters = batch::known_arguments(script.parameters);
  if (script.text.size() <= batch::largest_script) {
    return batch::find_launches(script.text, start, script.sbatch.value_or(batch::Segment{}));
  }
  throw std::length_error("it is larger than 1 MiB");
}

std::string describe_subject(const LaunchJudgement& result, const Judgement& judgement) {
  if (!judgement.facts.runtime()) return judgement.facts.subject();
  const std::string starter =
      result.launcher.empty() ? "--mpi=" + judgement.situation.served : result.launcher;
  return judgement.facts.subject() + " under " + starter;
}

std::string describe_result(const LaunchJudgement& result, const Judgement& judgement,
                            bool colour) {
  const Assessment& assessment = judgement.assessment;
  const std::string mode = "--mpi-check=" + name_of(result.launch.ticket.mode);
  std::string outcome = describe_outcome(assessment, colour);
  if (result.treatment == Treatment::Repaired) {
    return fmt::format("{} with {}; without it: {}", painted("works", Severity::Info, colour), mode,
                       outcome);
  }
  if (result.treatment == Treatment::Refused) {
    return fmt::format("refused by {}; without it: {}", mode, outcome);
  }
  if (assessment.verdict == Verdict::NotMpi && assessment.outcome == Outcome::Works) {
    return "uses no MPI";
  }
  if (assessment.outcome != Outcome::Unknown) return outcome;
  const bool is_untried_pair = !result.launcher.empty() && judgement.facts.runtime() != nullptr;
  const std::string reason =
      is_untried_pair ? "mpi-check does not know whether this launcher can start this MPI"
                      : why_undetermined(judgement);
  return reason.empty() ? outcome : outcome + ": " + reason;
}

std::string describe_launch(const LaunchJudgement& result, bool colour) {
  const batch::Launch& launch = result.launch;
  std::string text = row(fmt::format("line {}", launch.line), launch.written);
  if (const auto& judgement = result.judgement) {
    text += row("program", describe_subject(result, *judgement));
    text += describe_front(judgement->facts.target);
    text += fmt::format("{:<9} {}\n", "outcome", describe_result(result, *judgement, colour));
  } else {
    text += row("outcome", "not checked: " + launch.obstacle);
  }
  for (const std::string& doubt : launch.doubts) text += row("doubt", doubt);
  if (!result.judgement || result.treatment == Treatment::Repaired) return text;
  for (const Finding& finding : result.judgement->assessment.findings) {
    text += render(finding.message(), colour);
  }
  return text;
}

nlohmann::json json_of_launch(const LaunchJudgement& result, const Premises& premises) {
  constexpr std::array treatments = {"none", "repaired", "refused"};
  const batch::Launch& launch = result.launch;
  nlohmann::json json = {{"not_judged", launch.obstacle}, {"doubts", Words{}}};
  if (result.judgement) {
    json = json_of(*result.judgement, premises);
    json["launcher"] = launch.by_srun() ? "srun" : result.launcher;
    json["mode"] = name_of(launch.ticket.mode);
    json["treatment"] = treatments.at(static_cast<size_t>(result.treatment));
    if (!launch.by_srun()) json["served"] = nullptr;
  }
  json["line"] = launch.line;
  json["command"] = launch.written;
  for (const std::string& doubt : launch.doubts) json["doubts"].push_back(doubt);
  return json;
}

// The script as a whole fares as its worst launch does.
class Summary {
 public:
  explicit Summary(const Script& script) {
    whole_.verdict = Verdict::NotMpi;
    whole_.outcome = Outcome::Works;
    if (!contains(script.text, "\r\n")) return;
    whole_.outcome = Outcome::Fails;
    whole_.findings = {{Kind::BadInterpreter,
                        Severity::Error,
                        script.label + " has Windows line ends, which sbatch refuses",
                        {},
                        "Convert it with dos2unix."}};
  }

  void add(const LaunchJudgement& result) {
    ++counts_[result.status()];
    may_fail_ += result.status() == fine && result.treatment != Treatment::Repaired &&
                 result.judgement && result.judgement->assessment.outcome == Outcome::MayFail;
    const bool is_sure = result.judgement && result.status() != undetermined;
    const Assessment one = is_sure ? result.judgement->assessment : Assessment{};
    whole_.verdict =
        worse(whole_.verdict, one.verdict,
              {Verdict::NotMpi, Verdict::Match, Verdict::Undetermined, Verdict::Mismatch});
    whole_.outcome = worse(
        whole_.outcome, one.outcome,
        {Outcome::Works, Outcome::MayFail, Outcome::Unknown, Outcome::RunsAlone, Outcome::Fails});
  }

  const Assessment& whole() const { return whole_; }
  ExitStatus status() const {
    if (counts_[would_fail] > 0 || whole_.has(Severity::Error)) return would_fail;
    return counts_[undetermined] > 0 ? undetermined : fine;
  }
  std::string text() const {
    Words parts;
    for (const auto& [count, name] : {std::pair{counts_[fine] - may_fail_, "fine"},
                                      {may_fail_, "may fail"},
                                      {counts_[would_fail], "would fail"},
                                      {counts_[undetermined], "uncertain or not checked"}}) {
      if (count > 0) parts.push_back(fmt::format("{} {}", count, name));
    }
    return row("launches", join(parts, ", "));
  }

 private:
  template <typename State>
  static State worse(State one, State other, std::initializer_list<State> order) {
    return *std::max(std::find(order.begin(), order.end(), one),
                     std::find(order.begin(), order.end(), other));
  }

  Assessment whole_;
  std::array<int, undetermined + 1> counts_{};
  int may_fail_ = 0;  // of those that are fine
};

}  // namespace

std::optional<ExitStatus> inspect_launches(const Words& command, const Premises& premises) {
  const auto script = find_script(command, premises.situation.env);
  if (!script) return std::nullopt;
  std::vector<batch::Launch> launches;
  try {
    launches = launches_in(*script, premises);
  } catch (const std::length_error& error) {
    if (!batch::mentions_launcher(script->text)) return std::nullopt;
    throw std::runtime_error(fmt::format("{} was not checked: {}", script->label, error.what()));
  }
  if (launches.empty() && script->sbatch) {
    throw std::runtime_error("no srun, mpirun or mpiexec was found in " + script->label);
  }
  if (launches.empty()) return std::nullopt;
  // A wrapper may name srun in a message.
  const bool only_names = !any(launches, [](auto& launch) { return !launch.launcher.empty(); });
  if (only_names && !script->sbatch && gather(command, premises.situation.env).runtime()) {
    return std::nullopt;
  }

  Summary summary(*script);
  nlohmann::json lines;
  for (batch::Launch& launch : launches) {
    const LaunchJudgement result = judge_launch(std::move(launch), premises);
    summary.add(result);
    if (premises.options.json) {
      lines.push_back(json_of_launch(result, premises));
    } else {
      write_all(STDOUT_FILENO, describe_launch(result, premises.colour) + "\n");
    }
  }
  std::string text;
  if (premises.options.json) {
    nlohmann::json whole = json_without_program(script->label, summary.whole(), premises);
    whole["launches"] = std::move(lines);
    text = one_line(whole) + "\n";
  } else {
    for (const Finding& finding : summary.whole().findings) {
      text += render(finding.message(), premises.colour) + "\n";
    }
    text += summary.text();
  }
  write_all(STDOUT_FILENO, text);
  return summary.status();
}

}  // namespace mpicheck::validator
