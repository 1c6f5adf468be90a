#include "pmishim/agent/inspector.hpp"

#include <pwd.h>
#include <syslog.h>
#include <unistd.h>

#include "check/json.hpp"
#include "check/site/slurm_files.hpp"

namespace mpicheck::agent {

Inspector::Inspector(const Step& step, const Environment& env)
    : step_(step),
      situation_(Situation::on_this_node(env, Installation::beside("/proc/self/exe"))),
      libpmi_(find_slurm_libpmi(env)) {
  situation_.layout = step.layout;
  situation_.local_tasks = static_cast<int>(step.local_ranks.size());
}

const Facts& Inspector::facts_for(const launch::Ask& ask) {
  Words variables = variables_that_matter(ask.env).entries();
  for (const Known& known : known_) {
    const Words& command = known.facts.command;
    if (known.folder == ask.folder && known.variables == variables &&
        (known.facts.target.reads_arguments ? command == ask.command
                                            : command[0] == ask.command[0])) {
      return known.facts;
    }
  }
  checked(chdir(ask.folder.c_str()), "entering the task's folder");
  known_.push_back(
      {ask.folder, std::move(variables), Facts::gather(ask.command, ask.env, Occasion::Launch)});
  return known_.back().facts;
}

Plan Inspector::plan_for(const launch::Ask& ask) {
  const Facts& facts = facts_for(ask);
  situation_.env = ask.env;
  // Only where it can matter: the look-up may go to the site's directory server.
  const bool open_mpi = facts.runtime() != nullptr && facts.runtime()->family == &open_mpi_family;
  if (open_mpi && !ask.env.has("HOME") && situation_.dropped_home.empty()) {
    const passwd* user = getpwuid(getuid());
    situation_.dropped_home = user ? user->pw_dir : "/";
  }
  const Assessment assessment = assess(facts, situation_);
  const bool can_bridge = step_.layout.nodes() == 1 || !libpmi_.empty();
  Plan plan = make_plan(facts, assessment, situation_, ask.ticket, can_bridge);
  if (ask.ticket.syslog && !plan.report.empty() && !log_line_) {
    constexpr std::array actions = {"ran", "bridged", "refused"};
    log_line_ = to_json(facts, situation_, assessment,
                        {{"step", step_.id()},
                         {"uid", std::to_string(getuid())},
                         {"mode", name_of(ask.ticket.mode)},
                         {"action", actions.at(static_cast<size_t>(plan.stance))}});
  }
  return plan;
}

void Inspector::log_findings() {
  if (!log_line_ || log_line_->empty()) return;
  openlog("mpi-check", 0, LOG_USER);
  syslog(LOG_NOTICE, "%s", log_line_->c_str());
  log_line_->clear();
}

}  // namespace mpicheck::agent
