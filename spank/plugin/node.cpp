// The plugin inside slurmstepd. Only insert_launcher runs as the user; the rest runs as root and
// therefore opens nothing that the job names.
#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/search_path.hpp"
#include "launch/step.hpp"
#include "spank/plugin/hooks.hpp"
#include "spank/plugin/multi_prog.hpp"

namespace mpicheck::plugin::node {
namespace {

// Slurm silently drops a variable of 128 KiB.
constexpr size_t longest_value = 120 << 10;
constexpr size_t token_digits = 24;

template <typename Value = uint32_t>
Value item(spank_t spank, spank_item_t which) {
  Value value{};
  spank_get_item(spank, which, &value);
  return value;
}

Environment job_environment(spank_t spank) {
  Words entries;
  for (char** entry = item<char**>(spank, S_JOB_ENV); entry && *entry; ++entry) {
    entries.emplace_back(*entry);
  }
  return Environment(std::move(entries));
}

void set(spank_t spank, const char* name, const std::string& value) {
  spank_setenv(spank, name, value.c_str(), 1);
}

// Batch and interactive steps serve no PMI; they only need their prologs kept safe.
std::optional<Ticket> ticket_for_shell_step(const Environment& env) {
  const Mode mode = parse_mode(env.get(mode_variable)).value_or(state().site.default_mode);
  const bool wanted = mode != Mode::Off || state().site.always_prolog_safe;
  if (!wanted || env.get("LD_PRELOAD").empty() || env.has("SLURM_CONTAINER")) return std::nullopt;
  return Ticket{};
}

// How slurmstepd begins an error line differs by release and build, and SPANK does not say. The
// launcher needs it to report a failed exec in Slurm's own words, so let Slurm write one line.
std::string slurm_error_prefix(const std::string& program) {
  const Fd capture(memfd_create("mpi-check", MFD_CLOEXEC));
  const Fd saved(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!capture || !saved) return "";
  dup2(capture.get(), STDERR_FILENO);
  report_error("cannot run " + printable(program) + " unless a prolog provides it");
  dup2(saved.get(), STDERR_FILENO);
  const std::string line = read_file("/proc/self/fd/" + std::to_string(capture.get())).value_or("");
  return line.substr(0, line.find("mpi-check: "));
}

void describe_command(spank_t spank, const Words& command, const Environment& env) {
  set(spank, handoff::program, command.at(0));
  const std::string arguments =
      join({command.begin() + 1, command.end()}, handoff::argument_separator);
  if (!arguments.empty()) set(spank, handoff::arguments, arguments.substr(0, 4096));
  const std::string path = resolve_like_slurm(command[0], env);
  if (access(path.c_str(), X_OK) != 0 || exists(path + "/.")) {
    set(spank, handoff::error_prefix, slurm_error_prefix(command[0]));
  }
}

void leave_task_alone(spank_t spank, const Environment& env) {
  if (!state().hidden_preload.empty()) set(spank, "LD_PRELOAD", state().hidden_preload);
  spank_unsetenv(spank, handoff::extra_preload);
  if (env.number("SLURM_PROCID", 0) == 0) {
    write_all(STDERR_FILENO, "mpi-check: cannot start " +
                                 printable(state().installation.launcher()) +
                                 "; running unchecked. [unchecked]\n");
  }
}

}  // namespace

void prepare_step(spank_t spank) {
  const Environment env = job_environment(spank);
  const bool shell_step = item(spank, S_JOB_STEPID) >= first_special_step;
  auto ticket = shell_step ? ticket_for_shell_step(env) : Ticket::parse(env.get(handoff::ticket));
  for (const char* name : handoff::all) {
    if (shell_step || name != handoff::extra_preload) spank_unsetenv(spank, name);
  }
  if (!ticket) return;

  ticket->syslog = state().site.syslog;
  ticket->socket_token = random_hex(token_digits);
  ticket->scratch_token = random_hex(token_digits);
  // Held open, the launcher stays in reach when another plugin changes the mount namespace.
  state().launcher = Fd(open(state().installation.launcher().c_str(), O_PATH | O_CLOEXEC));
  state().ledger = Fd(memfd_create("mpi-check-ledger", MFD_CLOEXEC));
  state().ticket = ticket;

  // Emptied rather than unset, so that the launcher can tell when a prolog unsets it.
  const std::string preload = env.get("LD_PRELOAD");
  if (!preload.empty() && preload.size() < longest_value) {
    state().hidden_preload = preload;
    set(spank, "LD_PRELOAD", "");
  }
}

void insert_launcher(spank_t spank) {
  const auto& step_ticket = state().ticket;
  if (!step_ticket) return;
  Ticket ticket = *step_ticket;
  const Environment env = job_environment(spank);
  const LiveArgv argv(spank);
  const std::string launcher = "/proc/self/fd/" + std::to_string(state().launcher.get());
  if (argv.count < 1 || access(launcher.c_str(), X_OK) != 0) return leave_task_alone(spank, env);

  // In a heterogeneous step SPANK counts within the component, and the environment step-wide.
  const int rank = env.number("SLURM_PROCID", 0);
  const auto component_tasks = static_cast<int>(item(spank, S_JOB_TOTAL_TASK_COUNT));
  ticket.mixed = ticket.multi_prog || env.number("SLURM_STEP_NUM_TASKS", 0) > component_tasks;
  if (ticket.multi_prog && argv.count > 1) {
    ticket.app = command_index(argv.slots[1], rank);
  } else {
    ticket.app = rank - static_cast<int>(item(spank, S_TASK_GLOBAL_ID));
    describe_command(spank, argv.words(), env);
  }
  ticket.ledger_fd = dup(state().ledger.get());
  ticket.argv0_replaced = !can_prepend_argv && !ticket.multi_prog;
  set(spank, handoff::ticket, ticket.text());
  if (!state().hidden_preload.empty()) set(spank, handoff::hidden_preload, state().hidden_preload);

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
  const char* word = launcher.c_str();
  spank_prepend_task_argv(spank, 1, &word);
#else
  if (ticket.argv0_replaced) argv.slots[0] = strdup(launcher.c_str());
#endif
}

// Tells the agent of a task that died in its prolog, before its launcher could say so.
void record_task_end(spank_t spank) {
  if (state().ledger) {
    std::ignore = pwrite(state().ledger.get(), "\1", 1, item<int>(spank, S_TASK_ID));
  }
}

// SIGKILL to the whole step leaves no process of ours to remove the agent's folder.
void remove_scratch(spank_t spank) {
  const auto& ticket = state().ticket;
  if (!ticket) return;
  const std::string folder = ticket->scratch_folder();
  const auto user = item<uid_t>(spank, S_JOB_UID);
  const auto group = item<gid_t>(spank, S_JOB_GID);
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || status.st_uid != user) return;
  const pid_t child = fork();
  if (child == 0) {
    if (setgroups(0, nullptr) == 0 && setgid(group) == 0 && setuid(user) == 0) remove_tree(folder);
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
}

}  // namespace mpicheck::plugin::node
