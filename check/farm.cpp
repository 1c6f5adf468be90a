#include "check/farm.hpp"

namespace mpicheck {

std::string sign_of_farm(const Facts& facts, const Assessment& assessment,
                         const Situation& situation, const Ticket& ticket) {
  if (ticket.typed_none) return "srun was given --mpi=none";
  // A match is one world already.
  if (assessment.verdict == Verdict::Match || (situation.layout && situation.layout->tasks() < 2)) {
    return "";
  }
  if (ticket.multi_prog) return "srun was given --multi-prog";
  if (ticket.own_input) return "--input gives the tasks different files";
  if (!facts.target.separate_work.empty()) return facts.target.separate_work;
  // Weaker signs count only where plain Slurm does run the copies.
  if (assessment.outcome != Outcome::RunsAlone) return "";
  if (ticket.mixed && ticket.reach != Reach::Meeting) return "the step has several components";
  return facts.reads_task_number ? facts.target.label + " uses SLURM_PROCID" : "";
}

void word_for_farm(Message& message, const std::string& sign) {
  message.evidence.push_back("the tasks may be meant to work apart: " + sign);
  message.remedy =
      "To make one world of them, add --mpi-check. To hide this warning, add --mpi-check=off.";
}

}  // namespace mpicheck
