// Intel MPI: a built-in PMI-1 client, unless it loads the library that I_MPI_PMI_LIBRARY names or,
// under --mpi=pmix, libpmix.so.
#include "check/families/evidence.hpp"

namespace mpicheck {
namespace {

using namespace std::string_view_literals;

std::string version_of(const ElfFile& elf) {
  constexpr std::string_view banner = "Intel(R) MPI Library ";
  const std::string_view recent = elf.from("Library %s for Linux");
  if (!recent.empty()) return first_version(recent.substr(0, 64));
  const std::string_view older = elf.from("Intel(R) MPI Library 20");
  return older.empty() ? "" : std::string(older.substr(banner.size(), 4));
}

void load_named_library(const Object& object, const Image& image, Runtime& runtime) {
  const std::string name = image.env().get("I_MPI_PMI_LIBRARY");
  const std::string path = image.find_library(name, object);
  const auto library = ElfFile::open(path);
  if (!library->good()) {
    runtime.forced_problem = library->problem();
    return;
  }
  const std::string wanted = lower(image.env().find("I_MPI_PMI").value_or("auto"));
  for (const auto& [setting, init, flavor] : {std::tuple{"pmix", "PMIx_Init", Flavor::Pmix},
                                              {"pmi2", "PMI2_Init", Flavor::LibPmi2},
                                              {"pmi1", "PMI_Init", Flavor::LibPmi}}) {
    if (one_of(wanted, {"auto", setting}) && library->defines(init)) {
      runtime.forced = Client{flavor, route_of_library(*library), path};
      return;
    }
  }
  runtime.forced_problem =
      wanted == "auto" ? "is not a PMI library" : "does not provide I_MPI_PMI=" + wanted;
}

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  const ElfFile& elf = *object.elf;
  const bool linked_in = &object == &image.program() && elf.mentions("Intel(R) MPI Library");
  if (!linked_in && !elf.defines("I_MPI_Check_image_status")) return std::nullopt;
  Runtime runtime;
  runtime.name = "Intel MPI";
  runtime.version = version_of(elf);
  runtime.clients.push_back({Flavor::Pmi1Wire, Route::Wire});
  if (!image.env().get("I_MPI_PMI_LIBRARY").empty()) {
    load_named_library(object, image, runtime);
  } else if (elf.mentions("libpmix.so\0"sv)) {
    const std::string path = image.find_library("libpmix.so", object);
    runtime.clients.push_back({Flavor::Pmix, path.empty() ? Route::Nowhere : Route::Pmix,
                               path.empty() ? "libpmix.so" : path});
  }
  return runtime;
}

Attempt attempt(const Runtime& runtime, const Environment& /*env*/, Server server) {
  if (!runtime.forced_problem.empty()) return {};
  if (runtime.forced) return {&*runtime.forced, false};
  const Client* pmix = runtime.client(Flavor::Pmix);
  if (pmix && server == Server::Pmix) return {pmix, false};
  return {runtime.client(Flavor::Pmi1Wire), true};
}

std::optional<Steering> steer(const Runtime& runtime, const Installation& installation) {
  const Client wire{Flavor::LibPmi2, Route::Wire};
  const Version version = parse_version(runtime.version);
  if (version == unknown_version || version >= Version{2021}) {
    return Steering{wire, steer_any_intel_mpi(installation)};
  }
  // Some releases before 2021 lack PMI-2. Without Slurm's counts they ask PMI for the layout.
  return Steering{wire,
                  {Edit::unset("I_MPI_PMI_LIBRARY"), Edit::unset("I_MPI_PMI"),
                   Edit::unset("SLURM_TASKS_PER_NODE")}};
}

}  // namespace

// On PMI-1, Intel MPI 2021 guesses the layout from Slurm's variables; on PMI-2 it asks. It
// takes the flavor from the library, so a script may still name another.
Edits steer_any_intel_mpi(const Installation& installation) {
  return {Edit::set("I_MPI_PMI_LIBRARY", installation.shim_folder() + "/libpmi2.so.0"),
          Edit::set("I_MPI_PMI", "auto")};
}

const Family intel_mpi_family = {"intel", "MPICH", recognise, attempt, steer};

}  // namespace mpicheck
