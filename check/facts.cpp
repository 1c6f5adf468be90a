#include "check/facts.hpp"

#include "check/families/nvshmem.hpp"
#include "check/findings/findings.hpp"
#include "check/program/triage.hpp"

namespace mpicheck {
namespace {

bool starts_mpi(std::string_view symbol) {
  if (symbol.size() > 32 || !contains("MmPps_", symbol.substr(0, 1))) return false;
  const std::string name = lower(symbol);
  return (starts_with_any(name, {"mpi_init", "pmpi_init", "mpi_session_init", "shmem_init"}) &&
          !contains(name, "initialized")) ||
         starts_with(name, "_zn3mpi4init");  // the C++ bindings
}

// The MPI's own language bindings call MPI_Init too, and prove nothing.
bool calls_init(const Runtime& runtime, const Image& image) {
  if (runtime.family == &nvshmem_family) return false;  // The program may pick another bootstrap.
  if (runtime.family->abi.empty() || runtime.object.elf == image.program().elf) return true;
  return any(image.objects(), [&](const Object& object) {
    const bool is_binding = &object != &image.program() &&
                            starts_with_any(object.name, {"libmpi", "liboshmem", "libfmpi"});
    return !is_binding && any(object.elf->imports(), starts_mpi);
  });
}

// An MPI of no known family, or a dispatcher such as MPItrampoline, chooses its PMI later.
bool has_unrecognised_mpi(const Image& image) {
  const Object* provider = image.provider_of("MPI_Init");
  return provider != nullptr && !provider->preload_only && provider->elf->imports("dlopen");
}

// A fence collects data only if it is given PMIX_COLLECT_DATA, which is this string.
bool never_collects(const ElfFile& client) {
  return client.imports_any({"PMIx_Fence", "PMIx_Fence_nb"}) && !client.mentions("pmix.collect");
}

void examine_executable(Facts& facts, const Environment& env, Occasion occasion) {
  const Target& target = facts.target;
  const Image& image = facts.image.emplace(target.mpi4py.empty() ? target.label : "mpi4py",
                                           target.path, target.elf, env, occasion, target.mpi4py);
  facts.runtimes = find_runtimes(image);
  facts.opaque = can_start_or_load(*target.elf) || !image.unlisted().empty() ||
                 !image.listing().missing().empty() || !image.listing().errors.empty() ||
                 has_unrecognised_mpi(image);
  if (const Runtime* runtime = facts.runtime()) {
    facts.calls_init = calls_init(*runtime, image);
    // mpi4py imports every MPI function, so only a program's own import counts.
    facts.calls_spawn = any(target.elf->imports(), [](std::string_view symbol) {
      return starts_with(lower(symbol), "mpi_comm_spawn");
    });
    facts.reads_attributes = any(target.elf->imports(), [](std::string_view symbol) {
      return starts_with_any(lower(symbol), {"mpi_comm_get_attr", "mpi_attr_get"});
    });
    facts.never_collects = never_collects(*runtime->object.elf);
    facts.slurm_library = find_slurm_library(*runtime, image);
  }
  facts.uses_nvshmem =
      any(image.objects(), [&](const Object& object) { return bootstraps_nvshmem(object, image); });
}

}  // namespace

Facts Facts::gather(const Words& command, const Environment& env, Occasion occasion) {
  Facts facts;
  facts.command = command;
  facts.target = Target::find(command, env);
  Environment inner = env;
  inner.apply(facts.target.edits);
  if (facts.target.kind == Target::Kind::Executable) {
    examine_executable(facts, inner, occasion);
  } else {
    facts.opaque = facts.target.kind != Target::Kind::BareWrapper;
  }
  for (const auto probe : findings::of_program) probe(facts, facts.findings);
  return facts;
}

Environment variables_that_matter(const Environment& env) {
  return env.select({"PATH=", "LD_", "GLIBC_TUNABLES=", "ASAN_OPTIONS=", "I_MPI_", "OMPI_MCA_",
                     "OPAL_", "FI_PROVIDER", "MPIR_CVAR_", "NVSHMEM_", "PYTHON", "MPI4PY_",
                     "PMIX_SECURITY_MODE="});
}

}  // namespace mpicheck
