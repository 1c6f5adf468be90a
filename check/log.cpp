#include "check/log.hpp"

#include <unistd.h>

#include "check/json.hpp"

namespace mpicheck {
namespace {

bool has_finding(const Assessment& assessment) {
  return assessment.has(Severity::Warning) || assessment.has(Severity::Error);
}

// What the site's default of fix would do about the findings of a step with this command.
const char* treatment_under_fix(const Facts& command, const Situation& situation) {
  Ticket ticket = situation.ticket;
  ticket.mode = Mode::Fix;
  ticket.asked = false;
  const Plan plan = make_plan(command, assess(command, situation), situation, ticket);
  if (plan.need == Need::Refusal) return "refuse";
  return plan.need >= Need::Either || !plan.cures.empty() ? "repair" : "warn";
}

}  // namespace

Draft Drafter::at_start(Handling handling) const {
  if (facts.is_sure()) return when_seen(handling, facts);
  Draft draft = Drafter{facts, situation, Assessment{}, step}.when_seen(handling, facts);
  draft.knows = std::min(draft.knows, Draft::Knows::Command);
  return draft;
}

Draft Drafter::when_seen(Handling handling, const Facts& command) const {
  const Ticket& ticket = situation.ticket;
  const bool is_faulty = has_finding(assessment);
  // In a step of several programs, another node may have one that uses MPI.
  const bool is_of_interest =
      assessment.verdict != Verdict::NotMpi || (ticket.mixed && ticket.reach != Reach::Meeting);
  if (!ticket.syslog || !(is_of_interest || is_faulty)) return {};
  constexpr std::array actions = {"ran", "bridged", "refused"};
  const std::array<std::string, 3> servers = {situation.served, "mpi-check", "none"};
  // In a container, this process may seem to be root.
  const std::string user = situation.env.find("SLURM_JOB_UID").value_or(std::to_string(getuid()));
  return {
      is_faulty         ? Draft::Knows::Finding
      : facts.runtime() ? Draft::Knows::Mpi
                        : Draft::Knows::Command,
      to_json(facts, situation, assessment,
              {{"step", step.id()},
               {"uid", user},
               {"mode", name_of(ticket.mode)},
               {"user", situation.env.get("SLURM_JOB_USER")},
               {"action", actions.at(static_cast<size_t>(handling))},
               {"server", servers.at(static_cast<size_t>(handling))},
               {"under_fix", is_faulty ? treatment_under_fix(command, situation) : "nothing"}})};
}

}  // namespace mpicheck
