// The plugin inside srun, sbatch and salloc. srun alone settles a step's mode; the nodes obey.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/process.hpp"
#include "base/record.hpp"
#include "launch/bridged_environment.hpp"
#include "launch/unchecked.hpp"
#include "report/render.hpp"
#include "spank/plugin/hooks.hpp"
#include "spank/plugin/missing_type.hpp"
#include "spank/plugin/multi_prog.hpp"
#include "spank/plugin/srun_options.hpp"

namespace mpicheck::plugin::submit {
namespace {

constexpr const char* preload_variable = "SLURM_MPI_PRELOAD";

// An optional plugin cannot stop the command by its return code.
Mode mode_or_exit(std::string_view text, std::string_view source) {
  const auto mode = parse_mode(text);
  if (!mode) {
    report_error(unknown_mode(text, source));
    std::exit(2);
  }
  return *mode;
}

int on_check(int /*value*/, const char* argument, int remote) noexcept {
  if (!remote) {
    state().typed_mode = argument && *argument ? mode_or_exit(argument, "--mpi-check") : Mode::Fix;
  }
  return 0;
}

int on_preload(int /*value*/, const char* argument, int remote) noexcept {
  if (remote) return 0;
  // It travels in SLURM_ variables, each line of which enroot would take for a variable.
  if (contains(argument, "\n")) {
    report_error("--mpi-preload cannot take a line break: " + printable(argument));
    std::exit(2);
  }
  state().typed_preload = argument;
  return 0;
}

std::optional<Mode> users_mode(const Environment& env) {
  const std::string variable = env.get(mode_variable);
  if (state().typed_mode || trim(variable).empty()) return state().typed_mode;
  return mode_or_exit(variable, mode_variable);
}

// Runs in srun's forked children, SrunProlog and SrunEpilog. It edits in place because unsetenv
// takes a lock that another thread may have held at the fork.
void hide_from_child() {
  char** kept = environ;
  for (char** entry = environ; *entry; ++entry) {
    if (!starts_with_any(*entry, {"LD_PRELOAD=", handoff::hub, handoff::birth})) *kept++ = *entry;
  }
  *kept = nullptr;
}

// getopt has stopped at the command when Slurm calls init_post_opt.
SrunOptions typed_options(Words words, const Environment& env) {
  words.resize(std::min<size_t>(words.size(), optind));
  return SrunOptions::parse(words, env);
}

void choose_manner(Ticket& ticket, const Environment& env) {
  ticket.manner = state().site.manner;
  for (const std::string& complaint : ticket.manner.mute(env.get(mute_variable), mute_variable)) {
    write_all(STDERR_FILENO, render({Kind::BadSetting, Severity::Warning, complaint}));
  }
}

void choose_mode(Ticket& ticket, std::optional<Mode> users, const Words& words,
                 const Environment& env) {
  const SiteOptions& site = state().site;
  const bool is_exempt =
      !users && !words.empty() &&
      site.exempts({words.begin() + 1, words.end()}, env, typed_options(words, env).folder);
  ticket.asked = users.has_value() || is_exempt;
  ticket.set_mode(users.value_or(is_exempt ? Mode::Off : site.default_mode));
  ticket.scope = users || is_exempt ? Scope{} : site.scope;
}

// Without a hub the nodes only warn.
void open_hub(Ticket& ticket, int spare_ports) {
  auto& keeper = state().hub_keeper;
  if (ticket.mode <= Mode::Warn) return;
  try {
    if (!keeper) keeper = std::make_unique<HubKeeper>(state().installation, spare_ports);
    ticket.reach = keeper->reach();
    setenv(handoff::hub, encode_as_text(keeper->contact()).c_str(), 1);
  } catch (const std::exception& error) {
    ticket.mode = Mode::Warn;
    write_all(STDERR_FILENO,
              render({launch::unchecked(std::string("srun cannot start the step's hub: ") +
                                        error.what())},
                     ticket.manner));
  }
}

// A single task has its hub on its node, and calls this one only to set the exit code when a step
// that it has spawned fails. Farms run thousands of them, so it takes no port of SrunPortRange.
void open_hub_for_exit_code(const Ticket& ticket) try {
  auto& keeper = state().hub_keeper;
  if (ticket.mode <= Mode::Warn || keeper) return;
  keeper = std::make_unique<HubKeeper>(state().installation, std::nullopt);
  setenv(handoff::hub, encode_as_text(keeper->contact()).c_str(), 1);
} catch (const std::exception&) {
  return;  // The step does without.
}

// Slurm 22.05 and 23.02 expand --multi-prog before any hook runs on the node.
void wrap_multi_prog(spank_t spank) {
  const LiveArgv argv(spank);
  if (argv.count < 2) return;
  // The path also serves a node without the plugin, but an image does not have it.
  const Environment pyxis_options =
      Environment::current().select({"_SLURM_SPANK_OPTION_pyxis_container_", "PYXIS_CONTAINER_"});
  const std::string launcher = pyxis_options.entries().empty() ? state().installation.launcher()
                                                               : descriptor_path(launcher_fd);
  argv.slots[1] = strdup(prefix_commands(argv.slots[1], launcher).c_str());
}

// As srun exits. It calls no hook of ours then, unless it has come as far as a job. Outside an
// allocation there is nothing to hold against the default's scope.
void look_at_type() noexcept try {
  if (state().has_launched || getpid() != state().srun) return;
  const Environment env = Environment::current();
  const Words words = read_words("/proc/self/cmdline");
  Ticket ticket;
  ticket.manner = state().site.manner;
  ticket.manner.mute(env.get(mute_variable), mute_variable);
  choose_mode(ticket, state().typed_mode ? state().typed_mode : parse_mode(env.get(mode_variable)),
              words, env);
  recover_from_missing_type(typed_options(words, env).mpi.value_or(state().type_variable), optind,
                            ticket.scope.mode_for(env, ticket.mode), ticket.manner);
} catch (const std::exception&) {
  return;  // Slurm's own error stands.
}

}  // namespace

void leave_outer_bridge() {
  for (const Edit& edit : edits_to_leave_bridge(Environment::current())) {
    edit.kind == Edit::Kind::Unset ? unsetenv(edit.name.c_str())
                                   : setenv(edit.name.c_str(), edit.value.c_str(), 1);
  }
}

void register_options(spank_t spank) {
  const auto add = [&](const char* name, const char* argument, const char* help, int has_argument,
                       spank_opt_cb_f callback) {
    spank_option option{const_cast<char*>(name),
                        const_cast<char*>(argument),
                        const_cast<char*>(help),
                        has_argument,
                        0,
                        callback};
    spank_option_register(spank, &option);
  };
  add("mpi-check", "MODE",
      "[mpi-check] Check that the MPI program and --mpi agree. MODE is fix (if omitted: repair a "
      "mismatch), strict (refuse it), warn (report it), audit (only log it), bridge (always "
      "connect the processes through mpi-check) or off.",
      2, on_check);
  add("mpi-preload", "LIB[:LIB]",
      "[mpi-check] Preload libraries into the program alone, not its prologs and epilogs.", 1,
      on_preload);
  // srun overwrites the variable when it loads its MPI plugin.
  state().type_variable = Environment::current().get("SLURM_MPI_TYPE");
  state().srun = getpid();
  if (spank_context() == S_CTX_LOCAL) std::atexit(look_at_type);
}

// Slurm would hand our options to the job's sruns as if they had been typed there, which would
// overrule a variable that the script sets. The variables alone carry them instead.
void pass_to_job(spank_t spank) {
  for (const char* name :
       {"_SLURM_SPANK_OPTION_mpi_check_mpi_check", "_SLURM_SPANK_OPTION_mpi_check_mpi_preload"}) {
    unsetenv(name);
    spank_job_control_unsetenv(spank, name);
  }
  if (const auto mode = users_mode(Environment::current())) {
    setenv(mode_variable, name_of(*mode).c_str(), 1);
  }
  if (const auto& preload = state().typed_preload) setenv(preload_variable, preload->c_str(), 1);
}

// Slurm calls this once for each component of a heterogeneous step.
void mark_step() {
  const Environment env = Environment::current();
  const auto mode = users_mode(env);
  const std::string preload = state().typed_preload.value_or(env.get(preload_variable));
  const Words words = read_words("/proc/self/cmdline");
  const SrunOptions options = typed_options(words, env);
  const bool first_marked = !state().ticket;

  Ticket ticket = state().ticket.value_or(Ticket{});
  if (first_marked) choose_manner(ticket, env);
  choose_mode(ticket, mode, words, env);
  if (first_marked) {
    ticket.typed_none = options.mpi.value_or(state().type_variable) == "none";
    ticket.multi_prog = options.multi_prog;
    ticket.own_input = options.own_input;
    ticket.terminal = options.pty;
    ticket.keeps_going = options.no_kill || options.ignores_bad_exit;
  }
  const bool wanted = ticket.mode != Mode::Off || ticket.scope.otherwise != Mode::Off ||
                      state().site.always_prolog_safe || !preload.empty();
  // A step that Slurm's pmi2 spawned must stay on that server to find its parent.
  const bool left_alone = options.external_launcher || env.has("SLURM_EXTERNAL_LAUNCHER") ||
                          env.has("SLURM_CONTAINER") || env.has("SLURM_PMI2_SPAWNER_JOBID");
  for (const char* name : handoff::all) unsetenv(name);
  if (!wanted || left_alone) {
    state().ticket.reset();
    return;
  }
  // The components' environments are copied before local_user_init, and their size is not known.
  constexpr int ports_for_components = 16;
  if (has(words, ":") || env.has("SLURM_HET_SIZE")) open_hub(ticket, ports_for_components);
  state().ticket = ticket;
  setenv(handoff::ticket, ticket.text().c_str(), 1);
  if (!preload.empty()) setenv(handoff::extra_preload, preload.c_str(), 1);
  if (first_marked) pthread_atfork(nullptr, nullptr, hide_from_child);
}

// The step has its nodes now, so an srun that waits in the queue holds no port of ours.
// `srun --async` never gets here.
void prepare_launch(spank_t spank) {
  state().has_launched = true;
  auto& ticket = state().ticket;
  if (!ticket) return;
  if (!can_prepend_argv && ticket->multi_prog) wrap_multi_prog(spank);
  if (item(spank, S_JOB_TOTAL_TASK_COUNT) < 2) return open_hub_for_exit_code(*ticket);
  // srun is yet to open two ports for every 48 nodes, and one each for --pty and --mpi=pmix.
  open_hub(*ticket, static_cast<int>((item(spank, S_JOB_NNODES) + 47) / 48 * 2 + 2));
  setenv(handoff::ticket, ticket->text().c_str(), 1);
}

// Slurm ranks a killed task above every exit code, so only srun itself can carry that of an abort.
// It is set as srun exits, after every other plugin has had its turn.
void close_hub() {
  const auto keeper = std::move(state().hub_keeper);
  const auto exit_code = keeper ? keeper->close() : std::nullopt;
  if (!exit_code) return;
  state().exit_code = *exit_code;
  std::atexit([] {
    std::fflush(nullptr);
    _exit(state().exit_code);
  });
}

}  // namespace mpicheck::plugin::submit
