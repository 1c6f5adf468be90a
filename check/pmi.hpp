// The PMI flavors that programs speak, and the servers that Slurm runs.
#pragma once

#include <array>

#include "base/text.hpp"

namespace mpicheck {

enum class Server { None, Pmi2, Pmix, CrayShasta };
constexpr std::array<Server, 4> all_servers = {Server::Pmi2, Server::Pmix, Server::None,
                                               Server::CrayShasta};

// From a value of --mpi, such as "pmix_v3". Nothing for a type that we do not know.
std::optional<Server> parse_server(std::string_view type);
std::string name_of(Server server);

enum class Flavor { Pmi1Wire, Pmi2Wire, LibPmi, LibPmi2, Pmix };
std::string id_of(Flavor flavor);    // for JSON
std::string name_of(Flavor flavor);  // for people

// Where a client's calls end up. One API can have several: libpmi is Slurm's, PMIx's or Cray's.
enum class Route {
  Wire,       // PMI_FD
  HydraWire,  // PMI_FD, in a dialect of PMI-2 that Slurm's server rejects
  Srun,       // Slurm's libpmi, which calls srun under every --mpi
  Pmix,
  Pals,     // Cray's
  Nowhere,  // the library is not installed
};
bool reaches(Route route, Server server);

struct Client {
  Flavor flavor = Flavor::Pmi1Wire;
  Route route = Route::Wire;
  std::string library{};        // the PMI library, unless the client is built in
  bool shim_fits = false;       // our library has every symbol that is needed from that one
  bool found_by_rpath = false;  // so LD_LIBRARY_PATH cannot replace it

  bool bridgeable() const {
    return shim_fits || route == Route::Wire || route == Route::HydraWire || route == Route::Pmix;
  }
};

}  // namespace mpicheck
