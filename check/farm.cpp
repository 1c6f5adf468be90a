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
  if (ticket.mixed && ticket.reach != Reach::Meeting) {
    return "srun was given several programs (a heterogeneous step)";
  }
  return facts.reads_task_number ? facts.target.label + " uses SLURM_PROCID" : "";
}

void word_for_farm(Message& message, const std::string& sign) {
  message.evidence.push_back("The tasks may be meant to run independently, because " + sign + ".");
  message.remedy =
      "To run them as one MPI job, add --mpi-check. To hide this warning, add --mpi-check=off.";
}

}  // namespace mpicheck
