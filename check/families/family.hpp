// What every MPI family provides. To add one: write its file and list it in families.cpp.
#pragma once

#include "base/version.hpp"
#include "check/pmi.hpp"
#include "check/program/image.hpp"
#include "launch/installation.hpp"

namespace mpicheck {

struct Family;

struct PmixLibrary {
  Version version = unknown_version;
  bool has_munge = true;
};

// One MPI library, or another user of PMI, as it was built.
struct Runtime {
  const Family* family = nullptr;
  std::string name;  // "MPICH"
  std::string version;
  Object object;
  std::vector<Client> clients;  // those built in or linked, the best to bridge first
  PmixLibrary pmix;

  bool selects_by_variable = false;    // MPICH 4.2: MPIR_CVAR_PMI_VERSION
  bool rejects_pmix_launcher = false;  // MPICH 4.3.1
  bool detects_launcher = false;       // MPICH 5.0
  std::optional<Client> forced;        // Intel MPI: what I_MPI_PMI_LIBRARY names
  std::string forced_problem;          // or why it cannot be used
  Words component_folders;             // Open MPI

  std::string title() const { return version.empty() ? name : name + " " + version; }
  const Client* client(Flavor flavor) const;
};

// What a runtime does at start-up under one server.
struct Attempt {
  const Client* client = nullptr;  // the one it would use, if any
  bool runs_alone = false;         // if that finds no server; otherwise it aborts
};

// How to make a runtime use the agent.
struct Steering {
  Client client;
  Edits edits;
};

struct Family {
  std::string_view id;
  std::string_view abi;  // empty if it is not an MPI
  std::optional<Runtime> (*recognise)(const Object&, const Image&);
  Attempt (*attempt)(const Runtime&, const Environment&, Server);
  // Nothing if none of its clients can be bridged.
  std::optional<Steering> (*steer)(const Runtime&, const Installation&);
};

extern const Family open_mpi_family, intel_mpi_family, mpich_family, hpe_mpt_family, nvshmem_family,
    pmi_client_family;

// Every MPI in the image and the first other user of PMI, the one that decides the launch first.
std::vector<Runtime> find_runtimes(const Image& image);

// For families with nothing to pin: the first client that can be bridged.
std::optional<Steering> steer_to_first(const Runtime& runtime, const Installation& installation);

// The variables that pin each family to the right flavor when all are offered at once.
Edits steer_any_mpich();
Edits steer_any_open_mpi();
Edits steer_any_intel_mpi(const Installation& installation);

}  // namespace mpicheck
