// A process with more than one MPI ABI in it, or with another than it was built for.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

std::string row(const Runtime& runtime) {
  const Object& object = runtime.object;
  return fmt::format(
      "{:<15} {:<17} {}", object.name, "(" + runtime.title() + ")",
      object.needed_by.empty() ? "linked in" : "needed by " + object.needed_by.back());
}

// Open MPI's handles are addresses of its symbols; MPICH's are plain numbers.
bool uses_open_mpi_handles(const ElfFile& elf) {
  return elf.defines("ompi_mpi_comm_world") || elf.imports("ompi_mpi_comm_world");
}

void wrong_abi(const Facts& facts, const Runtime& runtime, Findings& out) {
  const Object& program = facts.image->program();
  const Object& library = runtime.object;
  const bool gets_open_mpi = runtime.family == &open_mpi_family;
  const bool asked_for_mpich =
      starts_with(library.name, "libmpich") ||
      (library.name == "libmpi.so.12" && library.elf->soname() != library.name);
  const bool wants_open_mpi = uses_open_mpi_handles(*program.elf);
  if (gets_open_mpi ? wants_open_mpi || !asked_for_mpich : !wants_open_mpi) return;
  out.push_back({Kind::WrongMpi,
                 Severity::Error,
                 fmt::format("{} was built for {}, but would load {}", facts.target.label,
                             gets_open_mpi ? "MPICH" : "Open MPI", runtime.title()),
                 {fmt::format("{} => {}", library.name, library.path)},
                 "Load the MPI that it was built with, or rebuild it."});
}

}  // namespace

void two_mpis(const Facts& facts, Findings& out) {
  const Runtime* own = facts.runtime();
  const bool own_is_mpi = own != nullptr && !own->family->abi.empty();
  for (const Runtime& other : facts.runtimes) {
    if (other.family->abi.empty() || (own_is_mpi && other.family->abi == own->family->abi)) {
      continue;
    }
    if (!other.object.preload_only && own_is_mpi) {
      out.push_back({Kind::TwoMpis,
                     Severity::Error,
                     fmt::format("{} would load two MPI libraries", facts.target.label),
                     {row(*own), row(other)},
                     "Rebuild the program or the library so that both use the same MPI."});
      return;
    }
    if (own_is_mpi) {
      out.push_back({Kind::PreloadMpi,
                     Severity::Warning,
                     fmt::format("a library in LD_PRELOAD brings a second MPI, {}, into {}",
                                 other.title(), facts.subject()),
                     {row(*own), join(other.object.chain(), " -> ")},
                     "Use a build of that library that was made for the program's MPI."});
    }
  }
  if (own_is_mpi) wrong_abi(facts, *own, out);
}

}  // namespace mpicheck::findings
