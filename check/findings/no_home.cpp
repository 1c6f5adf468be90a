// Open MPI 5 does not start without HOME, which --export=NONE drops.
#include "check/findings/findings.hpp"

namespace mpicheck::findings {

void no_home(const Launch& launch, Findings& out) {
  const std::string& home = launch.situation.dropped_home;
  if (home.empty() || launch.env.has("HOME") || !launch.facts.calls_init ||
      launch.runtime.family != &open_mpi_family ||
      parse_version(launch.runtime.version) < Version{5}) {
    return;
  }
  out.push_back({Kind::NoHome,
                 Severity::Error,
                 launch.facts.subject() + " does not start without HOME",
                 {"HOME is not among the task's variables"},
                 "Add HOME to --export.",
                 Repair::Edit,
                 {Edit::set("HOME", home)}});
}

}  // namespace mpicheck::findings
