// NVSHMEM without an MPI. Its PMI and PMI-2 bootstraps hold wire clients of their own.
#include "check/families/nvshmem.hpp"

#include "check/program/triage.hpp"

namespace mpicheck {
namespace {

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  if (!bootstraps_nvshmem(object, image)) return std::nullopt;
  Runtime runtime;
  runtime.name = "NVSHMEM";
  runtime.clients = {{Flavor::Pmi1Wire, Route::Wire},
                     {Flavor::Pmi2Wire, Route::Wire},
                     {Flavor::Pmix, Route::Pmix}};
  return runtime;
}

Attempt attempt(const Runtime& runtime, const Environment& env, Server /*server*/) {
  const auto chosen = nvshmem_client(env);
  return {chosen ? runtime.client(chosen->flavor) : nullptr, true};
}

std::optional<Steering> steer(const Runtime& runtime, const Installation& /*installation*/) {
  return Steering{runtime.clients.front(), {Edit::set(nvshmem_variable, "PMI")}};
}

}  // namespace

bool bootstraps_nvshmem(const Object& object, const Image& image) {
  const bool candidate =
      &object == &image.program() ? may_embed_pmi(*object.elf) : contains(object.name, "nvshmem");
  return candidate && one_of(lower(image.env().get("NVSHMEM_BOOTSTRAP")), {"", "pmi"}) &&
         object.elf->mentions("BOOTSTRAP_PMI") && object.elf->mentions("NVSHMEM");
}

std::optional<Client> nvshmem_client(const Environment& env) {
  const std::string value = lower(env.find(nvshmem_variable).value_or("pmi"));
  if (value == "pmi") return Client{Flavor::Pmi1Wire, Route::Wire};
  if (value == "pmi-2" || value == "pmi2") return Client{Flavor::Pmi2Wire, Route::Wire};
  if (value == "pmix") return Client{Flavor::Pmix, Route::Pmix};
  return std::nullopt;
}

const Family nvshmem_family = {"nvshmem", "", recognise, attempt, steer};

}  // namespace mpicheck
