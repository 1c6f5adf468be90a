#include "check/batch/own_launcher.hpp"

#include <fmt/format.h>

namespace mpicheck::batch {
namespace {

using Make = OwnLauncher::Make;

Outcome outcome_under(Make make, const Runtime& runtime, const Environment& env) {
  if (runtime.family == &open_mpi_family) {
    if (make == Make::Hydra) return Outcome::RunsAlone;
    const bool is_recent = parse_version(runtime.version) >= Version{5};
    return is_recent == (make == Make::Prrte) ? Outcome::Works : Outcome::MayFail;
  }
  if (runtime.family->abi != "MPICH") return Outcome::Unknown;
  // Intel MPI turns to PMIx only under Slurm's.
  const bool sees_pmix = make != Make::Hydra && runtime.family != &intel_mpi_family;
  const Attempt attempt =
      runtime.family->attempt(runtime, env, sees_pmix ? Server::Pmix : Server::Pmi2);
  if (!attempt.client) return Outcome::Unknown;
  if (!attempt.client->library.empty()) {
    return make == Make::Hydra && attempt.client->route == Route::Wire ? Outcome::Unknown
                                                                       : Outcome::MayFail;
  }
  if (make == Make::Hydra) return Outcome::Works;
  return attempt.runs_alone ? Outcome::RunsAlone : Outcome::Fails;
}

Finding wrong_launcher(const OwnLauncher& launcher, const Facts& facts, Outcome outcome) {
  const bool certain = outcome != Outcome::MayFail && facts.calls_init;
  const std::string own = dir_name(dir_name(facts.runtime()->object.path)) + "/bin/mpiexec";
  return {Kind::WrongLauncher,
          certain ? Severity::Error : Severity::Warning,
          fmt::format("{} would be started by {}, which it was not built for", facts.subject(),
                      launcher.title()),
          {"launcher: " + launcher.path,
           outcome == Outcome::RunsAlone ? "Each process would run alone as rank 0 of 1."
           : outcome == Outcome::Fails   ? "The program would abort as it starts."
                                         : "Its processes may fail to connect to one another."},
          fmt::format("Use {}, or srun --mpi-check.",
                      exists(own) && real_path(own) != real_path(launcher.path)
                          ? own
                          : "the mpiexec of the program's own MPI")};
}

}  // namespace

std::optional<OwnLauncher> OwnLauncher::recognise(const std::string& path) {
  const auto elf = ElfFile::open(path);
  const auto needs = [&](std::string_view stem) {
    return any(elf->needed(), [&](std::string_view name) { return starts_with(name, stem); });
  };
  if (needs("libopen-rte")) return {{Make::Orte, path}};
  if (needs("libprrte") || elf->mentions("prterun")) return {{Make::Prrte, path}};
  // Intel's mpirun is a script.
  const bool is_script = elf->state() == ElfFile::State::NotElf;
  if (is_script ? contains(read_file(path).value_or(""), "mpiexec.hydra")
                : elf->mentions("HYDRA_")) {
    return {{Make::Hydra, path}};
  }
  return std::nullopt;
}

std::string OwnLauncher::title() const {
  constexpr std::array titles = {"the launcher of MPICH or Intel MPI",
                                 "the launcher of Open MPI 4 or older",
                                 "the launcher of Open MPI 5 or newer"};
  return titles.at(static_cast<size_t>(make));
}

Assessment assess_under(const OwnLauncher& launcher, const Facts& facts,
                        const Situation& situation) {
  Assessment result = assess(facts, situation);
  const Runtime* runtime = facts.runtime();
  if (!runtime) return result;
  result.findings = facts.findings;
  const bool is_broken = result.has(Severity::Error);
  Environment env = situation.env;
  env.apply(facts.target.edits);
  Outcome outcome = outcome_under(launcher.make, *runtime, env);
  if (outcome == Outcome::RunsAlone && situation.layout && situation.layout->tasks() == 1) {
    outcome = Outcome::Works;
  }
  result.verdict = outcome == Outcome::Works ? Verdict::Match
                   : outcome == Outcome::RunsAlone || outcome == Outcome::Fails
                       ? Verdict::Mismatch
                       : Verdict::Undetermined;
  if (outcome != Outcome::Works && outcome != Outcome::Unknown) {
    result.findings.push_back(wrong_launcher(launcher, facts, outcome));
  }
  result.outcome = is_broken ? Outcome::Fails : outcome;
  return result;
}

}  // namespace mpicheck::batch
