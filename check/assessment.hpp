// From facts to a verdict. No I/O.
#pragma once

#include "check/facts.hpp"
#include "check/situation.hpp"

namespace mpicheck {

enum class Verdict { Match, Mismatch, Undetermined, NotMpi };

// What plain Slurm would do with the launch.
enum class Outcome { Works, MayFail, RunsAlone, Fails, Unknown };

std::string name_of(Verdict verdict);
std::string name_of(Outcome outcome);

struct Assessment {
  Verdict verdict = Verdict::Undetermined;
  Outcome outcome = Outcome::Unknown;
  std::vector<Client> speaks;  // in this environment, under any server
  std::optional<Route> route;  // by which it reaches this server, if it does
  Findings findings;

  bool has(Severity severity) const {
    return any(findings, [&](const Finding& finding) { return finding.severity == severity; });
  }
};

Assessment assess(const Facts& facts, const Situation& situation);

// The same launch with another --mpi, and without the present server's variables.
Situation under_type(Situation situation, const std::string& type);

}  // namespace mpicheck
