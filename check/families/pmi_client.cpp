// Anything else that uses PMI itself: OpenSHMEM, GASNet, Charm++, an unknown MPI, a test program.
#include "check/families/evidence.hpp"
#include "check/program/triage.hpp"

namespace mpicheck {
namespace {

// A PMI library on top of another is not a user of its own; nor is a server.
bool is_plumbing(const Object& object, const Image& image) {
  const ElfFile& elf = *object.elf;
  const bool is_pmi_library =
      elf.defines("PMI_Init") || elf.defines("PMI2_Init") || elf.defines("PMIx_Init");
  return (is_pmi_library && starts_with(base_name(object.name), "libpmi")) ||
         (&object != &image.program() &&
          starts_with_any(object.name, {"libopen-", "libopen_mpi", "libprrte"})) ||
         elf.imports("PMIx_server_init");
}

std::optional<Client> embedded_client(const Object& object, const Image& image) {
  const ElfFile& elf = *object.elf;
  // Searching every library would read gigabytes of BLAS and CUDA.
  const bool likely = &object == &image.program() || object.preload_only ||
                      elf.defines("MPI_Init") || elf.defines("PMI_Init") ||
                      elf.defines("PMI2_Init") || elf.defines("shmem_init");
  if (!likely || !may_embed_pmi(elf)) return std::nullopt;
  if (auto wire = embedded_wire_client(elf)) return wire;
  if (elf.mentions("PMIX_SERVER_URI") && elf.mentions("pmix_client.c")) {
    return Client{Flavor::Pmix, Route::Pmix};
  }
  // A profiler that looks the function up at run time.
  if (object.preload_only && elf.imports("dlsym") && elf.mentions("PMI2_Init")) {
    return Client{Flavor::LibPmi2, Route::Wire};
  }
  return std::nullopt;
}

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  if (is_plumbing(object, image)) return std::nullopt;
  Runtime runtime;
  runtime.name = "a PMI client";
  runtime.clients = linked_clients(object, image);
  if (runtime.clients.empty()) {
    const auto embedded = embedded_client(object, image);
    if (!embedded) return std::nullopt;
    runtime.clients.push_back(*embedded);
  }
  runtime.pmix = describe_pmix(image);
  return runtime;
}

// A program with several clients is taken to pick the one that has a server.
Attempt attempt(const Runtime& runtime, const Environment& /*env*/, Server server) {
  for (const Client& client : runtime.clients) {
    if (reaches(client.route, server)) return {&client};
  }
  // Slurm's libpmi2 also starts as rank 0 of 1, but then fails every put and get.
  return {&runtime.clients.front(), runtime.clients.front().flavor == Flavor::Pmi1Wire};
}

}  // namespace

const Family pmi_client_family = {"pmi-client", "", recognise, attempt, steer_to_first};

}  // namespace mpicheck
