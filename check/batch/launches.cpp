#include "check/batch/launches.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "check/program/variables.hpp"

namespace mpicheck::batch {
namespace {

constexpr const char* type_variable = "SLURM_MPI_TYPE";
constexpr const char* preload_variable = "SLURM_MPI_PRELOAD";

// sbatch passes these options to srun in variables.
struct Passed {
  std::string_view option;
  const char* variable;
};
constexpr std::array<Passed, 8> passed = {{{"ntasks", "SLURM_NTASKS"},
                                           {"nodes", "SLURM_JOB_NUM_NODES"},
                                           {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                           {"tasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                           {"distribution", "SLURM_DISTRIBUTION"},
                                           {"export", "SLURM_EXPORT_ENV"},
                                           {"mpi-check", mode_variable},
                                           {"mpi-preload", preload_variable}}};

// A count that is given, but in a form that does not tell it.
constexpr const char* untold = "?";

void apply_options(const Segment& segment, Environment& env) {
  for (const Option& option : segment.options) {
    const Argument value = option.values.empty() ? Argument{"fix"} : option.values[0];
    for (const auto& [name, variable] : passed) {
      if (option.name == name) env.set(variable, value.text);
    }
  }
  if (!env.has("SLURM_NTASKS") &&
      segment.option({"ntasks-per-core", "ntasks-per-gpu", "ntasks-per-socket", "gpus-per-task"})) {
    env.set("SLURM_NTASKS", untold);
  }
}

// Only where the counts decide it. Otherwise it depends on the nodes' CPUs.
std::optional<Layout> layout_in(const Environment& env) {
  const int64_t per_node = env.number("SLURM_NTASKS_PER_NODE", 0);
  int64_t nodes = env.number("SLURM_JOB_NUM_NODES", 0);
  int64_t tasks = env.number("SLURM_NTASKS", 0);
  if (!env.has("SLURM_NTASKS")) tasks = nodes * (env.has("SLURM_NTASKS_PER_NODE") ? per_node : 1);
  if (per_node > 0 && !env.has("SLURM_JOB_NUM_NODES")) nodes = (tasks + per_node - 1) / per_node;
  if (tasks == 1 || tasks < nodes) nodes = tasks;
  if (nodes < 1 || (nodes > 1 && tasks != nodes && tasks != nodes * per_node)) return std::nullopt;
  return Layout::parse(fmt::format("{}(x{})", tasks / nodes, nodes), env.get("SLURM_DISTRIBUTION"));
}

// What --export leaves of the environment.
Environment exported(const Environment& env, const std::string& list) {
  const Words items = split(list, ",");
  const bool all = items.empty() || any(items, [](auto& item) { return lower(item) == "all"; });
  // srun finds the program, so its PATH counts.
  Environment result = all ? env : env.select({"SLURM", "PATH="});
  for (const std::string& item : items) {
    const size_t equals = item.find('=');
    if (equals != std::string::npos) result.set(item.substr(0, equals), item.substr(equals + 1));
    if (const auto value = env.find(item)) result.set(item, *value);
  }
  return result;
}

void change_folder(Launch& launch, const Option* option) {
  if (!option) return;
  const Argument& folder = option->values[0];
  launch.folder = folder.known ? path_from(launch.folder, folder.text) : std::nullopt;
}

void read_mode(Launch& launch, const std::string& text) {
  if (trim(text).empty()) return;
  const auto mode = parse_mode(text);
  if (!mode) launch.obstacle = unknown_mode(text, "--mpi-check");
  launch.ticket.mode = mode.value_or(Mode::Off);
  launch.ticket.asked = true;
}

// `mpi-check run` in front of the program does what --mpi-check does.
void read_own_command(Launch& launch) {
  Arguments& command = launch.command;
  if (command.size() < 3 || base_name(command[0].text) != "mpi-check" || command[1].text != "run") {
    return;
  }
  const Segment ours = read_srun_line({command.begin() + 2, command.end()}).segments[0];
  const Option* mode = ours.option({"mode"});
  if (ours.command.empty()) return;
  if (mode || !launch.ticket.asked) read_mode(launch, mode ? mode->values[0].text : "fix");
  command = ours.command;
}

void read_srun(Launch& launch, const Segment& segment) {
  Environment& env = launch.env;
  // The job's count of tasks need not hold on other nodes than the job's.
  if (segment.option({"nodes", "ntasks-per-node", "tasks-per-node"}) && env.has("SLURM_NTASKS")) {
    env.set("SLURM_NTASKS", untold);
  }
  apply_options(segment, env);
  launch.layout = layout_in(env);
  const Option* type = segment.option({"mpi"});
  launch.type = type ? type->values[0].text : env.find(type_variable);
  launch.ticket.typed_none = type != nullptr && launch.type == "none";
  launch.ticket.multi_prog = segment.option({"multi-prog"}) != nullptr;
  const Option* input = segment.option({"input"});
  launch.ticket.own_input = input != nullptr && contains(input->values[0].text, "%");
  read_mode(launch, env.get(mode_variable));
  read_own_command(launch);
  change_folder(launch, segment.option({"chdir"}));
  const bool overridden = env.has("SRUN_EXPORT_ENV") && !segment.option({"export"});
  env = exported(env, env.get(overridden ? "SRUN_EXPORT_ENV" : "SLURM_EXPORT_ENV"));
  if (env.has(preload_variable)) env.apply({Edit::append("LD_PRELOAD", env.get(preload_variable))});
  for (const Option& option : segment.options) {
    if (starts_with(option.name, "container")) {
      launch.obstacle = "it runs in a container that only srun can start";
    } else if (!option.values.empty() && !option.values[0].known) {
      if (one_of(option.name, {"mpi", "mpi-check"})) {
        launch.obstacle = unknown_word(option.values[0]);
      }
      if (option.name == "export") launch.doubts.push_back(unknown_word(option.values[0]));
    }
  }
}

void read_mpirun(Launch& launch, const Segment& segment) {
  for (const auto& [name, values] : segment.options) {
    if (one_of(name, {"app", "configfile"})) launch.obstacle = "its programs are named in a file";
    if (!one_of(name, {"x", "env", "genv", "mca", "gmca", "omca"})) continue;
    const std::string entry =
        (ends_with(name, "mca") ? "OMPI_MCA_" : "") + join(texts_of(values), "=");
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) continue;
    if (values.back().known) {
      launch.env.set(entry.substr(0, equals), entry.substr(equals + 1));
    } else if (can_change_facts(entry.substr(0, equals))) {
      launch.doubts.push_back(unknown_word(values.back()));
    }
  }
  change_folder(launch, segment.option({"wd", "wdir", "gwdir"}));
  if (const Option* count = segment.option({"n", "np", "c"});
      count && count->values[0].text == "1") {
    launch.layout = Layout::parse("1", "");
  }
}

Words doubts_about(const Call& call, const Segment& segment) {
  Words doubts;
  for (const std::string& change : call.unseen_changes) {
    doubts.push_back(change + " was not run, and may change the libraries");
  }
  for (const auto& [name, line] : call.doubted_variables) {
    const bool matters = name == type_variable   ? !segment.option({"mpi"})
                         : name == mode_variable ? !segment.option({"mpi-check"})
                                                 : can_change_facts(name);
    if (matters) {
      doubts.push_back(fmt::format(
          "line {} changes {} in a way that is known only when the script runs", line, name));
    }
  }
  return doubts;
}

// One launch for each program in the file of --multi-prog.
std::vector<Launch> split_programs(Launch launch) {
  const std::string name = launch.command[0].text;
  const auto path = path_from(launch.folder, name);
  const auto text = path ? read_file(*path, 60000) : std::nullopt;  // srun's own limit
  std::vector<Launch> launches;
  for (const std::string& line : split(text.value_or(""), "\r\n")) {
    const Words words = split(line, " \t");
    if (words.size() < 2 || starts_with(words[0], "#")) continue;
    if (any(launches, [&](const Launch& one) { return one.command[0].text == words[1]; })) continue;
    launches.emplace_back(launch).command = known_arguments({words.begin() + 1, words.end()});
  }
  launch.obstacle = "no program could be read from " + name;
  return launches.empty() ? std::vector{launch} : launches;
}

void add_launches(const Call& call, std::vector<Launch>& out) {
  Launch common{call.line, call.written, call.obstacle};
  if (!call.obstacle.empty()) return out.push_back(common);
  common.launcher = call.words[0].text;
  common.launcher_env = common.env = call.env;
  common.folder = call.folder;
  for (const auto& [name, line] : call.doubted_variables) {
    if (starts_with_any(name, {"SLURM_NTASKS", "SLURM_JOB_NUM"})) common.env.set(name, untold);
  }
  const Arguments words(call.words.begin() + 1, call.words.end());
  const CommandLine line = common.by_srun() ? read_srun_line(words) : read_mpirun_line(words);
  common.obstacle = line.obstacle;
  if (!line.obstacle.empty()) return out.push_back(common);
  for (Segment segment : line.segments) {
    // The options of the first program that hold for the whole call.
    for (const char* name : {"mpi", "mpi-check", "genv", "mca"}) {
      const Option* first = line.segments[0].option({name});
      if (first && !segment.option({name})) segment.options.push_back(*first);
    }
    Launch launch = common;
    launch.command = segment.command;
    launch.doubts = doubts_about(call, segment);
    (launch.by_srun() ? read_srun : read_mpirun)(launch, segment);
    launch.ticket.mixed = line.segments.size() > 1 || launch.ticket.multi_prog;
    if (launch.ticket.mixed) launch.layout.reset();
    if (launch.obstacle.empty() && launch.command.empty()) continue;  // as in mpirun --version
    if (launch.obstacle.empty() && !launch.command[0].known) {
      launch.obstacle = unknown_word(launch.command[0]);
    }
    const bool has_file = launch.obstacle.empty() && launch.ticket.multi_prog;
    extend(out, has_file ? split_programs(launch) : std::vector{launch});
  }
}

}  // namespace

std::vector<Launch> find_launches(std::string_view script, Start start, const Segment& sbatch) {
  Segment directives = read_directives(script);
  extend(directives.options, sbatch.options);
  start.env.set("SLURM_SUBMIT_DIR", start.folder);
  apply_options(directives, start.env);
  if (directives.option({"hetjob"})) start.env.set("SLURM_NTASKS", untold);
  if (const Option* folder = directives.option({"chdir"})) {
    start.folder = path_from(start.folder, folder->values[0].text).value_or("");
  }
  std::vector<Launch> launches;
  for (const Call& call : find_calls(script, start)) add_launches(call, launches);
  return launches;
}

}  // namespace mpicheck::batch
