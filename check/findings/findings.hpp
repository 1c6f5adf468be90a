// Every kind of finding. To add one: write its file, list it here and in docs/findings.md.
#pragma once

#include "check/facts.hpp"
#include "check/situation.hpp"

namespace mpicheck::findings {

// About the program in any launch. They run once for each program, and may read files.
void unloadable(const Facts& facts, Findings& out);
void two_mpis(const Facts& facts, Findings& out);
void preload(const Facts& facts, Findings& out);
void symbol_clash(const Facts& facts, Findings& out);
void fabric(const Facts& facts, Findings& out);
inline constexpr std::array of_program = {unloadable, two_mpis, preload, symbol_clash, fabric};

// A program that has a runtime, in one situation.
struct Launch {
  const Facts& facts;
  const Runtime& runtime;
  const Situation& situation;
  const Environment& env;  // as the wrappers leave it
  Attempt attempt;
  bool connects;  // the runtime reaches the server

  bool uses(Route route) const { return connects && attempt.client->route == route; }
};

// About one launch. They do no I/O.
void pmi_mismatch(const Launch& launch, Findings& out);
void libpmi_release(const Launch& launch, Findings& out);
void stale_variables(const Launch& launch, Findings& out);
void rank_layout(const Launch& launch, Findings& out);
void pmix_modules(const Launch& launch, Findings& out);
void server_faults(const Launch& launch, Findings& out);
void no_home(const Launch& launch, Findings& out);
void node_resources(const Launch& launch, Findings& out);
inline constexpr std::array of_launch = {pmi_mismatch, libpmi_release, stale_variables,
                                         rank_layout,  pmix_modules,   server_faults,
                                         no_home,      node_resources};

// Among the server's faults, and the only one of a task that runs alone.
void weak_spawn(const Launch& launch, Findings& out);

// Why the program's copy of Slurm's libpmi cannot reach this srun, if that is certain.
std::optional<std::string> libpmi_obstacle(const Facts& facts, const Situation& situation);

void nested_launcher(const Facts& facts, const Situation& situation, Findings& out);

// For `inspect --symbols`: strong symbols that two files of one process both export.
void duplicate_symbols(const Facts& facts, Findings& out);

// For `mpi-check node` too.
void shm_space(const NodeFacts& node, int local_tasks, Findings& out);
void locked_memory(const NodeFacts& node, Findings& out);

}  // namespace mpicheck::findings
