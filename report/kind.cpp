#include "report/kind.hpp"

#include <array>

namespace mpicheck {

std::string_view id_of(Kind kind) {
#define MPI_CHECK_KIND_ID(name, id) id,
  constexpr std::array ids = {MPI_CHECK_KINDS(MPI_CHECK_KIND_ID)};
#undef MPI_CHECK_KIND_ID
  return ids.at(static_cast<size_t>(kind));
}

}  // namespace mpicheck
