// srun starts several copies of mpirun, and each starts a job of its own.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {

void nested_launcher(const Facts& facts, const Situation& situation, Findings& out) {
  const Target& target = facts.target;
  // A launcher's daemons are meant to run once on each node.
  if (target.kind != Target::Kind::Launcher || !situation.layout || situation.layout->tasks() < 2 ||
      !starts_with_any(base_name(target.label),
                       {"mpirun", "mpiexec", "orterun", "prterun", "oshrun"})) {
    return;
  }
  out.push_back({Kind::NestedLauncher,
                 Severity::Warning,
                 fmt::format("srun starts {} copies of {}, and each starts an MPI job of its own",
                             situation.layout->tasks(), target.label),
                 {shell_words(facts.command)},
                 "Give srun the program itself, or call mpirun without srun."});
}

}  // namespace mpicheck::findings
