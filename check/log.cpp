#include "check/log.hpp"

#include <syslog.h>
#include <unistd.h>

#include "check/json.hpp"
#include "check/plan.hpp"

namespace mpicheck {

std::string log_line(const Facts& facts, const Situation& situation, const Assessment& assessment,
                     const Step& step, const char* action, const char* under_fix) {
  if (!situation.ticket.syslog) return "";
  // In a container, this process may seem to be root.
  const std::string user = situation.env.find("SLURM_JOB_UID").value_or(std::to_string(getuid()));
  return to_json(facts, situation, assessment,
                 {{"step", step.id()},
                  {"uid", user},
                  {"mode", name_of(situation.ticket.mode)},
                  {"user", situation.env.get("SLURM_JOB_USER")},
                  {"action", action},
                  {"under_fix", under_fix}});
}

const char* treatment_under_fix(const Facts& facts, const Situation& situation,
                                const Assessment& assessment) {
  Ticket ticket = situation.ticket;
  ticket.mode = Mode::Fix;
  ticket.asked = false;
  const Plan plan = make_plan(facts, assessment, situation, ticket);
  if (plan.need == Need::Refusal) return "refuse";
  return plan.need >= Need::Either || !plan.cures.empty() ? "repair" : "warn";
}

void write_to_log(const std::string& line) {
  if (line.empty()) return;
  openlog("mpi-check", 0, LOG_USER);
  syslog(LOG_NOTICE, "%s", line.c_str());
}

}  // namespace mpicheck
