#include "check/program/container_signs.hpp"

#include "base/search_path.hpp"
#include "base/system.hpp"
#include "check/program/container.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

using Walls = launch::Passage::Walls;

constexpr size_t most_words_read = 16;
constexpr size_t most_bytes_read = 64 << 10;
constexpr std::string_view separators = " \t\n\"'`,;=(){}[]";

// The words, and the text of the files that they name up to the engine. A binary counts up to its
// first zero, which leaves the #! line of a SIF image.
std::string text_behind(const Words& command, const Environment& env) {
  const auto container = find_container(command);
  const size_t on_host = container ? container->engine_word : command.size();
  std::string text = join(command, " ");
  for (size_t index = 0; index < std::min(on_host, most_words_read); ++index) {
    const std::string found = resolve_like_shell(command[index], env);
    const auto start = read_file(found.empty() ? command[index] : found, most_bytes_read);
    if (start) text.append("\n").append(*start, 0, start->find('\0'));
  }
  return text;
}

bool mentions(const std::string& text, std::initializer_list<std::string_view> endings) {
  return any(split(text, separators), [&](const std::string& word) {
    return any(endings, [&](std::string_view ending) { return ends_with(word, ending); });
  });
}

// -c or -C, alone or among other letters as in -eC.
bool has_letter_to_contain(const std::string& word) {
  return starts_with(word, "-") && word.find_first_not_of("Ccefinpuw", 1) == std::string::npos &&
         contains(lower(word), "c");
}

bool asks_to_contain(const std::string& text, const Environment& env) {
  for (const std::string prefix : {"APPTAINER_", "SINGULARITY_"}) {
    for (const char* name : {"CONTAIN", "CONTAINALL", "COMPAT"}) {
      if (!one_of(lower(env.get(prefix + name)), {"", "0", "false"})) return true;
    }
  }
  // A script may keep the long options in a variable. The letters mean much else, as in `sh -c`.
  if (mentions(text, {"--contain", "--containall", "--compat"})) return true;
  return any(split(text, "\n"), [](const std::string& line) {
    const Words words = split(line, " \t\"'");
    const auto container = find_container(words);
    if (!container || container->engine != ContainerCommand::Engine::Apptainer) return false;
    const size_t end = container->program_word.value_or(words.size());
    for (size_t index = container->engine_word + 2; index < end; ++index) {
      if (has_letter_to_contain(words[index])) return true;
    }
    return false;
  });
}

Walls walls_in(const std::string& text, const Environment& env) {
  if (mentions(text, {"--join", "--join-ct", "--join-tag", "--sharens"})) return Walls::None;
  return asks_to_contain(text, env) ? Walls::Containment : Walls::UserNamespaces;
}

// Of "--uid=0", "--uid 0", "-u0" or "-u 0".
std::optional<uint32_t> number_after(const Words& options, const std::string& name,
                                     const std::string& letter) {
  const Words words = split(join(options, " "), " =");
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (one_of(word, {name, letter}) && index + 1 < words.size()) {
      return to_number<uint32_t>(words[index + 1]);
    }
    if (starts_with(word, letter)) return to_number<uint32_t>(word.substr(letter.size()));
  }
  return std::nullopt;
}

// A wrong guess would lock the ranks out, so only the command's own options count.
void find_ids(const Words& command, launch::Passage& passage) {
  const auto container = find_container(command);
  if (!container) return;
  if (has(command, "--fakeroot")) passage.user = passage.group = 0;
  if (!container->program_word) return;
  const Words options(command.begin() + static_cast<ptrdiff_t>(container->engine_word),
                      command.begin() + static_cast<ptrdiff_t>(*container->program_word));
  if (container->engine == ContainerCommand::Engine::Charliecloud) {
    passage.user = number_after(options, "--uid", "-u");
    passage.group = number_after(options, "--gid", "-g");
  } else if (has(options, "-f")) {
    passage.user = passage.group = 0;
  }
}

}  // namespace

launch::Passage find_passage(const Words& command, const Environment& env, const Step& step) {
  const std::string text = text_behind(command, env);
  launch::Passage passage;
  passage.apptainer = mentions(text, {"apptainer", "singularity"});
  passage.charliecloud = mentions(text, {"ch-run"});
  if (passage.empty()) return passage;
  find_ids(command, passage);
  // A clean environment is how users keep an mpirun in the container from noticing Slurm.
  passage.carries_variables =
      step.layout.tasks() > 1 && !any(split(join(command, " "), separators), is_mpi_launcher);
  if (passage.carries_variables && step.local_ranks.size() > 1) passage.walls = walls_in(text, env);
  // Apptainer would prefer our setting to one that the script makes under Singularity's name.
  passage.binds_shim = passage.apptainer && !contains(text, "_CONTAINLIBS");
  passage.binds_memory =
      passage.walls == Walls::Containment && !contains(text, "_MOUNT=") &&
      !contains(text + join(env.select({"APPTAINER_", "SINGULARITY_"}).entries(), " "),
                ":/dev/shm");
  return passage;
}

}  // namespace mpicheck
