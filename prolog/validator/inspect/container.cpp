// A program in a container. The engine starts this static executable in the program's place, so the
// image's own loader and files answer.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/process.hpp"
#include "base/record.hpp"
#include "base/search_path.hpp"
#include "check/json.hpp"
#include "prolog/validator/inspect/describe.hpp"
#include "prolog/validator/inspect/subjects.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {
namespace {

constexpr int engine_timeout_seconds = 120;  // It may have to unpack the image.

// It fares as Slurm's own variables do.
constexpr const char* probe_variable = "PMI_MPI_CHECK_PROBE";

// What only the host knows.
struct Question {
  std::string mark;  // sets the answer apart from the engine's own output
  Words command;
  uint32_t program_word = 0;
  InspectOptions options;
  std::string default_type;
  bool type_is_assumed = false;
  bool colour = false;
  Words installed_types;
  std::string slurm_release;
  bool sets_plugin_dir = false;
  std::optional<int> tree_width;
  std::string site_fence;
  std::string installation;

  auto fields() {
    return std::tie(mark, command, program_word, options, default_type, type_is_assumed, colour,
                    installed_types, slurm_release, sets_plugin_dir, tree_width, site_fence,
                    installation);
  }
};

Question question_about(const Words& command, size_t program_word, const Premises& premises) {
  const Situation& host = premises.situation;
  InspectOptions options = premises.options;
  options.type = host.served;
  return {random_hex(32),
          command,
          static_cast<uint32_t>(program_word),
          options,
          premises.default_type,
          premises.type_is_assumed,
          premises.colour,
          host.installed_types,
          host.slurm_release,
          host.sets_plugin_dir,
          host.tree_width,
          host.site_fence,
          host.installation.folder};
}

Premises premises_from(const Question& question) {
  Premises premises = Premises::of_this_node(question.options);
  premises.default_type = question.default_type;
  premises.type_is_assumed = question.type_is_assumed;
  premises.colour = question.colour;
  premises.drops_variables = !Environment::current().has(probe_variable);
  Situation& situation = premises.situation;
  situation.installed_types = question.installed_types;
  situation.slurm_release = question.slurm_release;
  situation.sets_plugin_dir = question.sets_plugin_dir;
  situation.tree_width = question.tree_width;
  situation.site_fence = question.site_fence;
  situation.installation = {question.installation};
  return premises;
}

Words slice(const Words& words, size_t first, size_t end) {
  return {words.begin() + static_cast<ptrdiff_t>(first),
          words.begin() + static_cast<ptrdiff_t>(end)};
}

// Why the engine is not started; empty if it is.
std::string obstacle_to(const Words& command, const ContainerCommand& container) {
  if (container.engine == ContainerCommand::Engine::Other) {
    return "only Apptainer, Singularity and Charliecloud are supported";
  }
  if (!container.program_word) {
    return "the image chooses the program, or the container command has an option that mpi-check "
           "does not know";
  }
  for (const std::string& word : slice(command, container.engine_word, *container.program_word)) {
    if (contains(word, "://") && !contains(word, "=") && !starts_with(word, "instance://")) {
      return word + " would have to be fetched; pull it into a file first";
    }
  }
  return geteuid() == 0 ? "mpi-check does not start containers as root; run it as the job's user"
                        : "";
}

ExitStatus tell_obstacle(const std::string& engine, const std::string& obstacle, Words evidence,
                         const Premises& premises) {
  Assessment assessment;
  assessment.findings = {{Kind::Unchecked, Severity::Warning,
                          "the program in the container was not checked: " + obstacle,
                          std::move(evidence),
                          "mpi-check is one static file, so you can copy it into the container "
                          "and inspect the program there."}};
  write_all(STDOUT_FILENO, premises.options.json
                               ? one_line(json_without_program(engine, assessment, premises)) + "\n"
                               : row("program", engine) + row("verdict", "cannot tell") + "\n" +
                                     render(assessment.findings[0].message(), premises.colour));
  return undetermined;
}

Target front_of(const Words& command, const ContainerCommand& container, const Environment& env) {
  return container.engine_word == 0 ? Target{}
                                    : Target::find(slice(command, 0, container.engine_word), env);
}

}  // namespace

std::optional<ContainerCommand> container_started_by(const Words& command, const Environment& env) {
  const auto container = find_container(command);
  if (!container || container->engine_word == 0) return container;
  const Facts front = gather(slice(command, 0, container->engine_word), env);
  const Target::Kind kind = front.target.kind;
  const bool can_start = front.opaque && !front.runtime() && kind != Target::Kind::Broken;
  return can_start || kind == Target::Kind::BareWrapper ? container : std::nullopt;
}

ExitStatus inspect_container(const Words& command, const ContainerCommand& container,
                             const Premises& premises) {
  const std::string& name = command[container.engine_word];
  Environment env = premises.situation.env;
  // What stands before the engine is not run, but `env` has its effect.
  env.apply(front_of(command, container, env).edits);
  env.set(probe_variable, "1");
  const std::string engine = resolve_like_shell(name, env);
  std::string obstacle = obstacle_to(command, container);
  if (obstacle.empty() && !exists(engine)) obstacle = name + " is not installed here";
  if (!obstacle.empty()) return tell_obstacle(name, obstacle, {}, premises);

  // Our executable goes in as the standard input, which needs no mount point in the image.
  const size_t program_word = container.program_word.value_or(0);
  const Question question = question_about(command, program_word, premises);
  Words words = slice(command, container.engine_word, program_word);
  words[0] = engine;
  extend(words, {"/proc/self/fd/0", inside_command, encode_as_text(question)});
  const Fd self(checked(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "/proc/self/exe"));
  const Captured run = capture(words, env, engine_timeout_seconds * 1000, self.get());

  const size_t start = run.output.find(question.mark);
  const size_t end = run.output.rfind(question.mark);
  if (start == end || !run.finished) {
    constexpr size_t most_lines = 5;
    const Words lines = split(run.output.substr(0, start), "\n");
    return tell_obstacle(
        name,
        run.finished
            ? fmt::format("{} ended with status {}", name, run.exit_code)
            : fmt::format("{} crashed, or gave no answer in {} s", name, engine_timeout_seconds),
        slice(lines, lines.size() - std::min(lines.size(), most_lines), lines.size()), premises);
  }
  const size_t first = start + question.mark.size();
  write_all(STDOUT_FILENO, std::string_view(run.output).substr(first, end - first));
  return run.exit_code == fine ? fine : run.exit_code == would_fail ? would_fail : undetermined;
}

int inspect_inside(const std::string& encoded) {
  const auto question = decode_from_text<Question>(encoded).value_or(Question{});
  const Words& command = question.command;
  if (question.program_word >= command.size()) throw MalformedRecord();
  const Premises premises = premises_from(question);
  Facts facts =
      gather(slice(command, question.program_word, command.size()), premises.situation.env);
  facts.command = command;
  const Judgement judgement = judge(std::move(facts), premises);
  const std::string answer =
      describe(judgement, premises, slice(command, 0, question.program_word));
  write_all(STDOUT_FILENO, question.mark + answer + question.mark);
  return judgement.status();
}

}  // namespace mpicheck::validator
