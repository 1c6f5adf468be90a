// Takes the place of pmix/ in a build without libpmix, whose check never offers PMIx.
#include "pmishim/agent/services/pmix_server.hpp"

namespace mpicheck::agent {

std::unique_ptr<PmixServer> PmixServer::open(Context& /*context*/, const Words& /*folders*/,
                                             bool /*shared_store*/) {
  throw std::runtime_error("this mpi-check was built without PMIx");
}

int PmixServer::fetcher_main() {
  return 1;
}

}  // namespace mpicheck::agent
