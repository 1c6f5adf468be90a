// The plugin inside slurmstepd. Only insert_launcher runs as the user; the rest runs as root and
// therefore opens nothing that the job names.
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/record.hpp"
#include "base/search_path.hpp"
#include "launch/settings.hpp"
#include "launch/spawn.hpp"
#include "launch/step.hpp"
#include "launch/unchecked.hpp"
#include "spank/plugin/hooks.hpp"
#include "spank/plugin/multi_prog.hpp"

namespace mpicheck::plugin::node {
namespace {

// Slurm silently drops a variable of 128 KiB.
constexpr size_t longest_value = 120 << 10;
constexpr size_t token_digits = 24;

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
  const SiteOptions& site = state().site;
  const Mode mode =
      parse_mode(env.get(mode_variable)).value_or(site.scope.mode_for(env, site.default_mode));
  const bool wanted = mode > Mode::Audit || site.always_prolog_safe;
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
  const std::string line = read_file(descriptor_path(capture.get())).value_or("");
  return line.substr(0, line.find("mpi-check: "));
}

void describe_command(spank_t spank, const Words& command, const Environment& env) {
  set(spank, handoff::program, command.at(0));
  set(spank, handoff::shown_program, printable(command[0]));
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
  auto& ledger = state().ledger;
  launch::run_unchecked(
      ledger && state().doorbell ? &*ledger : nullptr, env, env.number("SLURM_PROCID", 0) == 0,
      state().ticket.value_or(Ticket{}).manner, "cannot start " + state().installation.launcher());
}

// No public header has this function, but every slurmstepd from 22.05 to 26.05 exports it.
std::string node_address(const Environment& env) {
  using Getter = const char* (*)(const char*);
  const auto get = reinterpret_cast<Getter>(dlsym(RTLD_DEFAULT, "slurm_conf_get_address"));
  const bool has_tree = env.number("SLURM_STEP_NUM_NODES", 0) > Settings::from(env).fanout;
  const char* address = get && has_tree ? get(env.get("SLURMD_NODENAME").c_str()) : nullptr;
  return address ? address : "";
}

// In a heterogeneous step SPANK counts within the component, and the environment step-wide.
void describe_task(spank_t spank, const LiveArgv& argv, const Environment& env, Ticket& ticket) {
  const int rank = env.number("SLURM_PROCID", 0);
  const auto component_tasks = static_cast<int>(item(spank, S_JOB_TOTAL_TASK_COUNT));
  ticket.mixed = ticket.multi_prog || env.number("SLURM_STEP_NUM_TASKS", 0) > component_tasks;
  const bool has_lines = ticket.multi_prog && argv.count > 1;
  ticket.app = has_lines ? command_index(argv.slots[1], rank)
                         : rank - static_cast<int>(item(spank, S_TASK_GLOBAL_ID));
  if (const auto birth = decode_from_text<Birth>(state().birth)) {
    const size_t program = birth->program_of(rank);
    ticket.mixed = birth->programs.size() > 1;
    ticket.app = static_cast<int>(program);
    ticket.birth_fd = checked(memfd_create("mpi-check-birth", 0), "memfd_create");
    write_all(ticket.birth_fd, encode(*birth));
    describe_command(spank, birth->programs.at(program).command, env);
  } else if (!has_lines) {
    describe_command(spank, argv.words(), env);
  }
  // `srun --async` leaves no hub, without which nodes can neither meet nor agree to refuse.
  if (ticket.mode > Mode::Warn && ticket.reach == Reach::None &&
      env.number("SLURM_STEP_NUM_NODES", 1) > 1) {
    ticket.mode = Mode::Warn;
  }
  ticket.speaks = rank == 0;
  if (ticket.mode <= Mode::Warn) {
    ticket.speaks |= has_lines
                         ? is_first_of_its_program(argv.slots[1], rank, can_prepend_argv ? 0 : 1)
                         : rank == ticket.app;
  }
}

// A job's process must never hold slurmstepd up.
template <typename Condition>
bool wait_until(Condition condition, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

// The user can stop the child once it is theirs.
template <typename Work>
void do_as_user(spank_t spank, Work work) {
  const auto user = item<uid_t>(spank, S_JOB_UID);
  const auto group = item<gid_t>(spank, S_JOB_GID);
  const pid_t child = fork();
  if (child == 0) {
    // No exception may carry the child back into slurmstepd.
    [&]() noexcept {
      if (setgroups(0, nullptr) == 0 && setgid(group) == 0 && setuid(user) == 0) work();
    }();
    _exit(0);
  }
  const auto has_ended = [child] { return waitpid(child, nullptr, WNOHANG) != 0; };
  if (child > 0 && !wait_until(has_ended, delay::clean_up)) kill(child, SIGKILL);
}

// When a step ends, srun may give up the allocation, so a step lasts as long as those it has
// spawned. The waiting is done by a process that Slurm kills with the step, so no user can prolong
// it. proctrack/pgid could not find that process, and linuxproc spares one with slurmstepd's name.
void outlast_children(const Ledger& ledger) {
  if (!ledger.has_children() ||
      contains(read_file("/proc/self/maps").value_or("proctrack_pgid"), "proctrack_pgid")) {
    return;
  }
  const pid_t child = fork();
  if (child == 0) {
    block_all_signals();
    prctl(PR_SET_NAME, "mpi-check-wait");
    ledger.await_children();
    _exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

}  // namespace

void prepare_step(spank_t spank) {
  const Environment env = job_environment(spank);
  const bool shell_step = item(spank, S_JOB_STEPID) >= first_special_step;
  auto ticket = shell_step ? ticket_for_shell_step(env) : Ticket::parse(env.get(handoff::ticket));
  for (const char* name : handoff::all) {
    if (shell_step || name != handoff::extra_preload) spank_unsetenv(spank, name);
  }
  spank_unsetenv(spank, handoff::birth);
  if (!ticket) return;
  ticket->set_mode(ticket->scope.mode_for(env, ticket->mode));
  const bool guards_prologs = ticket->mode > Mode::Audit || shell_step ||
                              state().site.always_prolog_safe || env.has(handoff::extra_preload);
  // srun may have put the launcher into a --multi-prog file already.
  if (ticket->mode == Mode::Off && !guards_prologs && !ticket->multi_prog) return;

  if (!shell_step) state().birth = env.get(handoff::birth);
  ticket->installation = state().installation.folder;
  ticket->syslog = state().site.syslog || ticket->mode == Mode::Audit;
  ticket->socket_token = random_hex(token_digits);
  ticket->scratch_token = random_hex(token_digits);
  // Held open, the launcher stays in reach when another plugin changes the mount namespace.
  const Fd launcher(open(state().installation.launcher().c_str(), O_PATH | O_CLOEXEC));
  state().launcher = Fd(fcntl(launcher.get(), F_DUPFD_CLOEXEC, launcher_fd));
  if (ticket->mode > Mode::Warn) {
    state().hub = decode_from_text<HubContact>(env.get(handoff::hub)).value_or(HubContact{});
    std::tie(state().doorbell, state().agents_doorbell) = socket_pair();
  }
  if (ticket->mode != Mode::Off) {
    state().ledger = Ledger::create(state().hub);
    state().host_root = open_root();
    ticket->host_network = file_identity(own_network);
  }
  state().ticket = ticket;

  // Emptied rather than unset, so that the launcher can tell when a prolog unsets it.
  const std::string preload = env.get("LD_PRELOAD");
  if (guards_prologs && !preload.empty() && preload.size() < longest_value) {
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
  const std::string launcher = descriptor_path(state().launcher.get());
  auto& ledger = state().ledger;
  if (ledger) ledger->set_node(env.number("SLURM_NODEID", -1), env.get("SLURMD_NODENAME"));
  if (argv.count < 1 || access(launcher.c_str(), X_OK) != 0) return leave_task_alone(spank, env);

  describe_task(spank, argv, env, ticket);
  const bool serves = ledger && ticket.mode > Mode::Warn;
  ticket.ledger_fd = ledger ? dup(ledger->fd()) : -1;
  ticket.doorbell_fd = serves ? dup(state().agents_doorbell.get()) : -1;
  ticket.host_root_fd = dup(state().host_root.get());
  ticket.node_address = serves ? node_address(env) : "";
  ticket.argv0_replaced = !can_prepend_argv && !ticket.multi_prog;
  set(spank, handoff::task_ticket, ticket.text());
  if (!state().hidden_preload.empty()) set(spank, handoff::hidden_preload, state().hidden_preload);

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
  const char* word = launcher.c_str();
  spank_prepend_task_argv(spank, 1, &word);
#else
  if (ticket.argv0_replaced) argv.slots[0] = strdup(launcher.c_str());
#endif
}

// Slurm kills the agent and the watcher right after the last task's turn here, so that one waits
// for them to say what they know and leave.
void record_task_end(spank_t spank) {
  auto& ledger = state().ledger;
  if (!ledger) return;
  const pid_t agent = ledger->agent_process();
  ledger->record_end(item<int>(spank, S_TASK_ID), item<int>(spank, S_TASK_EXIT_STATUS));
  send(state().doorbell.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (++state().tasks_ended < item(spank, S_JOB_LOCAL_TASK_COUNT)) return;
  outlast_children(*ledger);
  // proctrack/cgroup sleeps for a second if it finds so much as a dying thread (proctrack_p_wait).
  for (const pid_t helper : {agent, ledger->watcher()}) {
    const auto has_gone = [helper] {
      return list_folder("/proc/" + std::to_string(helper) + "/task").size() <= 1 &&
             contains("ZX", std::string(1, process_state(helper)));
    };
    if (helper > 0) wait_until(has_gone, delay::helper_exit);
  }
}

void clean_up(spank_t spank) {
  const auto& ticket = state().ticket;
  const auto& ledger = state().ledger;
  if (!ticket || !ledger) return;
  // A job can write to the ledger, so the line must not seem to come from root.
  const Logbook& logbook = ledger->logbook();
  if (const std::string line = ticket->syslog && logbook.is_on_duty() ? logbook.line() : "";
      !line.empty()) {
    do_as_user(spank, [&] { write_to_log(line); });
  }
  // If every task died in its prolog, nobody else can tell the hub not to wait for this node.
  if (ledger->stage() == Ledger::Stage::Untouched && ledger->node() >= 0 && state().hub.port != 0) {
    Environment env = job_environment(spank);
    env.set("SLURMD_NODENAME", ledger->node_name());
    do_as_user(spank,
               [&] { excuse_node(state().hub, env, ledger->node(), Presence::NeverStarted, ""); });
  }
  // SIGKILL to the whole step leaves no process of ours to remove the agent's folders.
  Words folders = ticket->scratch_folders();
  folders.push_back(ticket->topology_folder());
  for (const std::string& folder : folders) {
    struct stat status {};
    if (ledger->stage() >= Ledger::Stage::AgentStarted && lstat(folder.c_str(), &status) == 0 &&
        status.st_uid == item<uid_t>(spank, S_JOB_UID)) {
      do_as_user(spank, [&] { remove_tree(folder); });
    }
  }
}

}  // namespace mpicheck::plugin::node
