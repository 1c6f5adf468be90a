#include "check/families/family.hpp"
#include "check/program/triage.hpp"

namespace mpicheck {
namespace {

// Vendors before MPICH, which they are built from.
constexpr std::array mpi_families = {&open_mpi_family, &intel_mpi_family, &mpich_family,
                                     &hpe_mpt_family};
constexpr std::array other_families = {&nvshmem_family, &pmi_client_family};

template <typename Families>
std::optional<Runtime> recognise(const Families& families, const Object& object,
                                 const Image& image) {
  for (const Family* family : families) {
    if (auto runtime = family->recognise(object, image)) {
      runtime->family = family;
      runtime->object = object;
      return runtime;
    }
  }
  return std::nullopt;
}

}  // namespace

const Client* Runtime::client(Flavor flavor) const {
  const auto found = std::find_if(clients.begin(), clients.end(),
                                  [&](const Client& client) { return client.flavor == flavor; });
  return found == clients.end() ? nullptr : &*found;
}

std::vector<Runtime> find_runtimes(const Image& image) {
  std::vector<Runtime> runtimes;
  for (const Object& object : image.objects()) {
    // Profilers define MPI_Init too, but only an MPI has a family's marks as well.
    const bool linked_in = &object == &image.program() && may_embed_pmi(*object.elf) &&
                           !object.elf->imports_any({"MPI_Init", "MPI_Init_thread"});
    if (!linked_in && !object.elf->defines("MPI_Init")) continue;
    if (auto runtime = recognise(mpi_families, object, image)) runtimes.push_back(*runtime);
  }
  for (const bool preloaded : {false, true}) {
    // Beside the program's MPI, only a preload's own use of PMI matters.
    if (!preloaded && any(runtimes, [](auto& found) { return !found.object.preload_only; })) {
      continue;
    }
    for (const Object& object : image.objects()) {
      const auto is_this = [&](const Runtime& found) { return found.object.elf == object.elf; };
      if (object.preload_only != preloaded || any(runtimes, is_this)) continue;
      if (auto runtime = recognise(other_families, object, image)) {
        runtimes.push_back(*runtime);
        break;
      }
    }
  }
  std::stable_partition(runtimes.begin(), runtimes.end(),
                        [](const Runtime& runtime) { return !runtime.object.preload_only; });
  return runtimes;
}

std::optional<Steering> steer_to_first(const Runtime& runtime,
                                       const Installation& /*installation*/) {
  for (const Client& client : runtime.clients) {
    if (client.bridgeable()) return Steering{client, {}};
  }
  return std::nullopt;
}

}  // namespace mpicheck
