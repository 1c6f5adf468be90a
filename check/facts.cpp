#include "check/facts.hpp"

#include "check/families/nvshmem.hpp"
#include "check/findings/findings.hpp"
#include "check/program/behind.hpp"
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

// The MPI's own language bindings call its functions too, and prove nothing.
bool is_binding(const Object& object, const Image& image) {
  return &object != &image.program() &&
         starts_with_any(object.name, {"libmpi", "liboshmem", "libfmpi"});
}

bool calls_init(const Runtime& runtime, const Image& image) {
  if (runtime.family == &nvshmem_family) return false;  // The program may pick another bootstrap.
  if (runtime.family->abi.empty() || runtime.object.elf == image.program().elf) return true;
  return any(image.objects(), [&](const Object& object) {
    return !is_binding(object, image) && any(object.elf->imports(), starts_mpi);
  });
}

// An MPI of no known family, or a dispatcher such as MPItrampoline, chooses its PMI later.
bool has_unrecognised_mpi(const Image& image) {
  const Object* provider = image.provider_of("MPI_Init");
  return provider != nullptr && !provider->preload_only && provider->elf->imports("dlopen");
}

// Bindings, profilers and the MPI itself import every function. Nothing else imports this one.
bool imports_all_of_mpi(const ElfFile& elf) {
  return elf.imports_any({"MPI_Comm_join", "PMPI_Comm_join", "mpi_comm_join_"});
}

// Up to Open MPI 4, mpi.h gives all C++ code the virtual functions of MPI::Intracomm, and so these
// imports (ompi/mpi/cxx/intracomm_inln.h). That class needs the constructor of MPI::Comm.
bool comes_with_cxx_header(const ElfFile& elf, std::string_view symbol) {
  return starts_with_any(symbol, {"MPI_Comm_spawn", "MPI_Comm_accept", "MPI_Comm_connect"}) &&
         elf.imports("_ZN3MPI4CommC2Ev");
}

// The name of MPI's function behind an import, such as that of PMPI_Init.
std::string_view without_profiling_prefix(std::string_view symbol) {
  return symbol.substr(starts_with_any(symbol, {"PMPI_", "pmpi_"}) ? 1 : 0);
}

// `functions` are the starts of MPI's, in lower case.
std::string find_call(const Facts& facts, std::initializer_list<std::string_view> functions,
                      std::initializer_list<const char*> of_pmi) {
  const Image& image = *facts.image;
  const auto is_wanted = [&](std::string_view symbol) {
    return symbol.size() < 48 && contains("MmPp", symbol.substr(0, 1)) &&
           starts_with_any(lower(without_profiling_prefix(symbol)), functions);
  };
  if (const ElfFile& own = *image.program().elf; !own.defines("MPI_Init")) {
    for (const char* name : of_pmi) {
      if (own.imports(name)) return name;
    }
  }
  const Object& mpi = facts.runtime()->object;
  const bool is_library = !facts.runtime()->family->abi.empty() && mpi.elf != image.program().elf;
  for (const Object& object : image.objects()) {
    // Most of a program's libraries are those of its MPI, which do not call it.
    if (is_library && has(object.needed_by, mpi.name)) continue;
    if (is_binding(object, image) && dir_name(object.path) == dir_name(mpi.path)) continue;
    const auto& imports = object.elf->imports();
    // A profiler's wrapper only passes on the calls of others.
    const auto call = std::find_if(imports.begin(), imports.end(), [&](std::string_view symbol) {
      return is_wanted(symbol) && !object.elf->defines(without_profiling_prefix(symbol)) &&
             !comes_with_cxx_header(*object.elf, symbol);
    });
    if (call != imports.end() && !imports_all_of_mpi(*object.elf)) return std::string(*call);
  }
  return "";
}

void find_services(Facts& facts) {
  // Most programs call none, and need only one pass over their libraries.
  if (find_call(facts,
                {"mpi_comm_spawn", "mpi_session_init", "mpi_comm_create_from_group",
                 "mpi_publish_name", "mpi_lookup_name", "mpi_comm_accept", "mpi_comm_connect"},
                {})
          .empty() &&
      facts.runtime()->family != &pmi_client_family) {
    return;
  }
  facts.spawn_call =
      find_call(facts, {"mpi_comm_spawn"}, {"PMIx_Spawn", "PMI2_Job_Spawn", "PMI_Spawn_multiple"});
  facts.session_call = find_call(facts, {"mpi_session_init", "mpi_comm_create_from_group"},
                                 {"PMIx_Group_construct"});
  facts.connection_call = find_call(
      facts, {"mpi_publish_name", "mpi_lookup_name", "mpi_comm_accept", "mpi_comm_connect"},
      {"PMIx_Publish", "PMIx_Lookup", "PMIx_Connect"});
}

// A fence collects data only if it is given PMIX_COLLECT_DATA, which is this string.
bool never_collects(const ElfFile& client) {
  return client.imports_any({"PMIx_Fence", "PMIx_Fence_nb"}) && !client.mentions("pmix.collect");
}

void examine(Facts& facts, const Image& image) {
  const Target& target = facts.target;
  facts.runtimes = find_runtimes(image);
  facts.opaque = can_start_or_load(*target.elf) || !image.unlisted().empty() ||
                 !image.listing().missing().empty() || !image.listing().errors.empty() ||
                 has_unrecognised_mpi(image);
  if (const Runtime* runtime = facts.runtime()) {
    facts.calls_init = calls_init(*runtime, image);
    // mpi4py imports every MPI function, so only a program's own import counts.
    facts.reads_attributes = any(target.elf->imports(), [](std::string_view symbol) {
      return starts_with_any(lower(symbol), {"mpi_comm_get_attr", "mpi_attr_get"});
    });
    // An MPI that is linked in has this name for its own use.
    facts.reads_task_number =
        runtime->object.elf != target.elf && target.elf->mentions("SLURM_PROCID");
    find_services(facts);
    if (facts.spawn_call.empty()) facts.spawn_call = target.spawn_call;
    facts.never_collects = never_collects(*runtime->object.elf);
    facts.slurm_library = find_slurm_library(*runtime, image);
  }
  facts.uses_nvshmem =
      any(image.objects(), [&](const Object& object) { return bootstraps_nvshmem(object, image); });
}

// Its MPI is missing. Behind a script that loads modules, it may be there by the time it starts.
bool surely_lacks_its_mpi(const Facts& facts) {
  const Target& target = facts.target;
  return target.sight == Target::Sight::Written && !target.hides_edits &&
         imports_mpi_init(*target.elf);
}

}  // namespace

Facts Facts::gather(const Words& command, const Environment& env, Occasion occasion) {
  std::optional<Facts> direct;
  for (Target& target : find_candidates(command, env)) {
    Facts facts = of_target(command, std::move(target), env, occasion);
    const bool is_mpi = facts.runtime() != nullptr && (facts.calls_init || !direct);
    if (is_mpi || surely_lacks_its_mpi(facts)) return facts;
    if (!direct) direct = std::move(facts);
  }
  return std::move(direct).value_or(Facts{});
}

Facts Facts::of_target(Words command, Target target, Environment env, Occasion occasion) {
  Facts facts{std::move(command), std::move(target)};
  const Target& found = facts.target;
  env.apply(found.edits);
  if (found.kind == Target::Kind::Executable) {
    examine(facts, facts.image.emplace(found.mpi4py.empty() ? found.label : "mpi4py", found.path,
                                       found.elf, env, occasion, found.mpi4py));
  } else {
    facts.opaque = found.kind != Target::Kind::BareWrapper;
  }
  for (const auto probe : findings::of_program) probe(facts, facts.findings);
  return facts;
}

Facts Facts::of_process(Words command, Image image) {
  const Object& program = image.program();
  Facts facts{
      std::move(command),
      {Target::Kind::Executable, Target::Sight::Direct, program.name, program.path, program.elf}};
  examine(facts, facts.image.emplace(std::move(image)));
  // Julia, ctypes and their like look MPI_Init up by name, in a library that nothing else needs.
  const Runtime* runtime = facts.runtime();
  facts.calls_init |= runtime && !any(facts.image->objects(), [&](const Object& object) {
                        return has(object.elf->needed(), runtime->object.name);
                      });
  findings::two_mpis(facts, facts.findings);
  return facts;
}

}  // namespace mpicheck
