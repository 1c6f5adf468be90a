// `mpi-check run`: does the plugin's part, and becomes the launcher.
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "launch/conversation.hpp"
#include "prolog/validator/commands.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {

int run(const Words& command, const std::string& mode) {
  Environment env = Environment::current();
  const std::string chosen = mode.empty() ? env.get(mode_variable) : mode;
  const auto parsed = trim(chosen).empty() ? Mode::Fix : parse_mode(chosen);
  if (!parsed) return usage_error(unknown_mode(chosen, mode.empty() ? mode_variable : "--mode"));

  Ticket ticket;
  const auto step = Step::from(env);
  const bool already_bridged = step && env.get(launch::bridged_variable) == step->id();
  ticket.set_mode(already_bridged ? Mode::Off : *parsed);
  ticket.syslog = ticket.mode == Mode::Audit;
  ticket.asked = true;
  ticket.mixed = true;  // A script may hand each rank another program.
  ticket.speaks = env.number("SLURM_PROCID", 0) == 0;
  for (const std::string& complaint : ticket.manner.mute(env.get(mute_variable), mute_variable)) {
    if (ticket.speaks) {
      write_all(STDERR_FILENO, render({Kind::BadSetting, Severity::Warning, complaint}));
    }
  }
  ticket.terminal = env.has("SLURM_PTY_PORT");
  ticket.reach = Reach::Meeting;
  for (const char* name : handoff::all) env.unset(name);
  env.set(handoff::ticket, ticket.text());
  env.set(handoff::error_prefix, "mpi-check: error: ");

  Words words = {own_installation().launcher()};
  extend(words, command);
  execve(words[0].c_str(), null_terminated(words).data(), null_terminated(env.entries()).data());
  throw std::runtime_error("cannot start " + words[0] + ": " + strerror(errno));
}

}  // namespace mpicheck::validator
