// How a program is led to the agent. No I/O.
#pragma once

#include "check/facts.hpp"
#include "check/situation.hpp"
#include "launch/passage.hpp"

namespace mpicheck {

// When libpmix's server starts, which takes longer than all else that the agent does.
enum class PmixStart : uint8_t {
  BeforeTasks,  // If it fails, they can still run as on plain Slurm.
  BesideTasks,
  AtFirstCall,
};

// What a task needs from the agent if its step is bridged.
struct Offer {
  bool wire = false;
  bool pmix = false;
  bool for_anything = false;       // the command may start any program, so it gets every flavor
  bool by_port = false;            // PMI_PORT rather than PMI_FD, which wrappers may close
  bool pmix_groups = false;        // it may make some
  bool pmix_shared_store = false;  // its PMIx client is known to read one, and there is room
  bool pmix_rank_keys = false;     // it may ask for keys of a rank that no MPI needs
  bool may_call_srun = false;      // its RPATH is known to lead it to Slurm's libpmi all the same
  PmixStart pmix_start = PmixStart::BeforeTasks;
  Edits edits;
  launch::Passage passage;

  bool empty() const { return !wire && !pmix; }
  // `edits`, and an Unset for each other variable that the agent goes on to decide.
  Edits all_edits() const;

  auto fields() {
    return std::tie(wire, pmix, for_anything, by_port, pmix_groups, pmix_shared_store,
                    pmix_rank_keys, may_call_srun, pmix_start, edits, passage);
  }
};

// A client before 3.2 crashes a server of 6.0 or 6.1 (register_info in gds_hash.c). From the hash
// store of 3.2 it gets no other node's data (pmix_server_get in pmix_server_get.c).
inline bool pmix_can_serve(const Version& server, const Version& client) {
  return client == unknown_version || client >= Version{3, 2} || (server[0] != 3 && server[0] != 6);
}

// Whether only PMIx would lead it to the agent, and this build has none that can serve it.
bool needs_missing_pmix(const Runtime& runtime, const Situation& situation);

// Every flavor if no MPI is in sight. Empty if the program's runtime cannot be led to the agent.
Offer offer_for(const Facts& facts, const Situation& situation);

}  // namespace mpicheck
