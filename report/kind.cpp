#include "report/kind.hpp"

#include <algorithm>
#include <array>

namespace mpicheck {
namespace {

#define MPI_CHECK_KIND_ID(name, id) id,
constexpr std::array ids = {MPI_CHECK_KINDS(MPI_CHECK_KIND_ID)};
#undef MPI_CHECK_KIND_ID

}  // namespace

std::string_view id_of(Kind kind) {
  return ids.at(static_cast<size_t>(kind));
}

std::optional<Kind> kind_with_id(std::string_view id) {
  const auto* const found = std::find(ids.begin(), ids.end(), id);
  if (found == ids.end()) return std::nullopt;
  return static_cast<Kind>(found - ids.begin());
}

}  // namespace mpicheck
