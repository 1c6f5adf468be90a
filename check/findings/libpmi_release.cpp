// The program's libpmi comes from another Slurm release than this node's.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// srun answers the two releases before its own, and three from 24.11 on (SLURM_MIN_PROTOCOL_VERSION
// in src/common/slurm_protocol_common.h). From 22.05 to 26.05, those are the ones this close.
constexpr int months_answered = 21;

int month_of(const std::string& release) {
  const Version version = parse_version(release);
  return version[0] * 12 + version[1];
}

bool is_other_release(const SlurmLibrary& library, const Situation& situation) {
  return !library.release.empty() && !situation.slurm_release.empty() &&
         library.release != situation.slurm_release;
}

}  // namespace

std::optional<std::string> libpmi_obstacle(const Facts& facts, const Situation& situation) {
  if (!facts.slurm_library) return std::nullopt;
  const SlurmLibrary& library = *facts.slurm_library;
  if (library.path.empty()) return library.name + " is missing";
  // An MPI with one rank may never call srun.
  if (!is_other_release(library, situation) ||
      (situation.layout && situation.layout->tasks() == 1)) {
    return std::nullopt;
  }
  const int age = month_of(situation.slurm_release) - month_of(library.release);
  if (age < 0 || age > months_answered) {
    return "This cluster's srun cannot talk to a library of that release.";
  }
  // It must load an auth plugin, and takes only its own release's (src/common/plugin.c:139 in
  // 22.05.8).
  if (situation.sets_plugin_dir) {
    return "The library needs Slurm plugins of its own release, and PluginDir in slurm.conf has "
           "others.";
  }
  if (!library.plugin_folder.empty() && library.plugins_release != library.release) {
    return "The library needs Slurm plugins of its own release, and " + library.plugin_folder +
           " has none.";
  }
  return std::nullopt;
}

void libpmi_release(const Launch& launch, Findings& out) {
  const auto& library = launch.facts.slurm_library;
  const Client* client = launch.attempt.client;
  if (!library || !client || client->route != Route::Srun) return;
  const auto obstacle = libpmi_obstacle(launch.facts, launch.situation);
  if (!obstacle && !is_other_release(*library, launch.situation)) return;

  Finding finding{Kind::LibpmiRelease,
                  obstacle && launch.facts.calls_init ? Severity::Error : Severity::Warning};
  if (library->path.empty()) {
    finding.sentence =
        launch.facts.subject() +
        " uses the start-up library (libpmi) of a Slurm release that is no longer installed";
  } else {
    finding.sentence = fmt::format(
        "{} uses the start-up library (libpmi) of Slurm {}, but this node runs Slurm {}",
        launch.facts.subject(), library->release, launch.situation.slurm_release);
    finding.evidence = {library->path};
  }
  finding.evidence.push_back(obstacle.value_or(
      "This works only as long as that library can read this cluster's slurm.conf."));
  finding.repair = Repair::Bridge;
  finding.about_server = true;
  out.push_back(finding);
}

}  // namespace mpicheck::findings
