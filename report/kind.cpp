#include "report/kind.hpp"

#include <algorithm>
#include <array>

namespace mpicheck {
namespace {

#define MPI_CHECK_KIND_ID(name, id) id,
constexpr std::array kind_ids = {MPI_CHECK_KINDS(MPI_CHECK_KIND_ID)};
#undef MPI_CHECK_KIND_ID

}  // namespace

std::string_view id_of(Kind kind) {
  return kind_ids.at(static_cast<size_t>(kind));
}

std::optional<Kind> kind_with_id(std::string_view id) {
  const auto* const found = std::find(kind_ids.begin(), kind_ids.end(), id);
  if (found == kind_ids.end()) return std::nullopt;
  return static_cast<Kind>(found - kind_ids.begin());
}

}  // namespace mpicheck
