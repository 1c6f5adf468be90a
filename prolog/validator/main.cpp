// The mpi-check command. It is static, so no LD_PRELOAD or LD_LIBRARY_PATH of a job can touch it.
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "prolog/validator/commands.hpp"

namespace mpicheck::validator {

Installation own_installation() {
  return {real_path(dir_name(real_path("/proc/self/exe")) + "/" MPI_CHECK_PRIVATE_FROM_BIN)};
}

int usage_error(const std::string& text) {
  write_all(STDERR_FILENO, "mpi-check: error: " + printable(text) + "\n");
  return usage;
}

bool wants_colour() {
  const Environment env = Environment::current();
  return isatty(STDOUT_FILENO) != 0 && env.get("NO_COLOR").empty() && env.get("TERM") != "dumb";
}

namespace {

// Everything from the program's name on belongs to the program.
CLI::App* add_program_command(CLI::App& app, const char* name, const char* summary) {
  CLI::App* command = app.add_subcommand(name, summary)->prefix_command();
  command->footer("PROGRAM and its arguments follow the options.");
  return command;
}

CLI::App* add_inspect_command(CLI::App& app, InspectOptions& options) {
  CLI::App* inspecting = add_program_command(
      app, "inspect", "Show whether PROGRAM would work with each value of srun --mpi");
  inspecting->footer(
      "PROGRAM and its arguments follow the options. It may also be a library, a Python script,\n"
      "a container command, a batch script, an srun or mpirun command, or a folder of programs.");
  inspecting->add_option("--mpi", options.type,
                         "The value of srun --mpi to check; by default the cluster's");
  inspecting->add_option("--tasks-per-node", options.tasks_per_node,
                         "The number of tasks on each node, as in 3,1 or 4(x2)");
  inspecting->add_flag("--symbols", options.symbols, "List symbols that two libraries export");
  inspecting->add_flag("--json", options.json, "Print one line of JSON for each program or script");
  return inspecting;
}

int dispatch(int argc, char** argv) {
  CLI::App app(
      "Checks that Slurm can connect the processes of an MPI program, and connects them if it "
      "cannot.",
      "mpi-check");
  app.footer(
      "Exit status: 0 all is well, 1 would fail unless fixed, 2 wrong usage, 3 could not tell.");
  app.require_subcommand(0, 1);
  const CLI::Option* version = app.add_flag("--version", "Print the version and exit");

  InspectOptions options;
  const CLI::App* inspecting = add_inspect_command(app, options);

  std::string mode;
  CLI::App* running = add_program_command(
      app, "run", "Check, fix and run PROGRAM under srun where the plugin is not installed");
  running->add_option(
      "--mode", mode,
      "What to do about a problem: fix (the default), strict (stop the program), warn, audit (only "
      "log it), bridge (fix, and always connect the processes in Slurm's place) or off");

  CLI::App* checking_node =
      app.add_subcommand("node", "Check that this node is set up to run MPI programs");
  checking_node->add_flag("--json", options.json, "Print one line of JSON");
  Words logs;
  CLI::App* reporting =
      app.add_subcommand("report", "Summarize what mpi-check has written to the system log");
  reporting->add_option("FILE", logs, "Lines from syslog or journalctl; standard input by default");
  reporting->add_flag("--json", options.json, "Print one line of JSON");
  app.add_subcommand("prolog",
                     "Run the checks from a Prolog, SrunProlog (pass \"$@\") or TaskProlog script");

  // SrunProlog's arguments are the user's command, whatever they look like.
  if (argc > 2 && std::string_view(argv[1]) == "prolog" && !one_of(argv[2], {"-h", "--help"})) {
    return prolog({argv + 2, argv + argc});
  }
  if (argc == 3 && std::string_view(argv[1]) == inside_command) return inspect_inside(argv[2]);
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : usage_error(error.what());
  }
  if (*version) {
    write_all(STDOUT_FILENO, "mpi-check " MPI_CHECK_VERSION "\n" MPI_CHECK_BUILT_FOR "\n");
    return fine;
  }
  if (app.get_subcommands().empty()) {
    return usage_error("name a command: inspect, run, node, report or prolog; see --help");
  }
  if (*reporting) return report(logs, options.json);
  if (*checking_node) return node(options.json);
  if (!*inspecting && !*running) return prolog({});

  Words command = app.get_subcommands()[0]->remaining();
  if (!command.empty() && starts_with(command[0], "-")) {
    return usage_error("unknown option " + command[0]);
  }
  options.command_is_set_apart = command.empty();
  if (dashes != end) command.insert(command.end(), dashes + (command.empty() ? 1 : 0), end);
  if (command.empty() || command[0].empty()) return usage_error("name a program");
  return *running ? run(command, mode) : inspect(command, options);
}

}  // namespace
}  // namespace mpicheck::validator

int main(int argc, char** argv) try {
  return mpicheck::validator::dispatch(argc, argv);
} catch (const mpicheck::validator::UsageError& error) {
  return mpicheck::validator::usage_error(error.what());
} catch (const std::exception& error) {
  mpicheck::validator::usage_error(error.what());
  return mpicheck::validator::undetermined;
}
