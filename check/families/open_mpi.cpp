// Open MPI and its rebrands (HPC-X, NVHPC, Spectrum MPI). Up to 4.1 a component of the "pmix"
// framework is the client; 5.0 links libpmix.
#include "check/families/open_mpi.hpp"

#include "check/families/evidence.hpp"

namespace mpicheck {
namespace {

Words find_component_folders(const Object& library, const Environment& env) {
  for (const char* name : {"OMPI_MCA_mca_base_component_path", "OMPI_MCA_mca_component_path"}) {
    if (env.has(name)) return split(env.get(name), ":");
  }
  Words roots = {dir_name(real_path(library.path))};
  if (env.has("OPAL_PREFIX")) roots.insert(roots.begin(), env.get("OPAL_PREFIX") + "/lib");
  if (env.has("OPAL_LIBDIR")) roots.insert(roots.begin(), env.get("OPAL_LIBDIR"));
  for (const std::string& root : roots) {
    // The first two are Debian's.
    for (const char* folder : {"/openmpi/lib/openmpi3", "/openmpi3", "/openmpi", "/spectrum_mpi"}) {
      if (exists(root + folder)) return {root + folder};
    }
  }
  return {};
}

// The PMIx that each release bundles, as far as the differences matter.
Version bundled_pmix(const Version& open_mpi) {
  if (open_mpi < Version{4}) return {2, 2};
  if (open_mpi < Version{4, 0, 6}) return {3, 1};
  return open_mpi < Version{4, 1, 5} ? Version{3, 2, 3} : Version{3, 2, 4};
}

void add_component_clients(Runtime& runtime, const Image& image) {
  const auto built = [&](const std::string& name) {
    return !component_file(runtime, "pmix_" + name).empty() ||
           image.provider_of("mca_pmix_" + name + "_component") != nullptr;
  };
  // Every build has a PMIx component, bundled or external.
  runtime.clients.push_back({Flavor::Pmix, Route::Pmix});
  if (built("pmix3x") || built("pmix2x")) {
    runtime.pmix.version = bundled_pmix(parse_version(runtime.version));
    runtime.pmix.has_munge = any(runtime.component_folders, [](const std::string& folder) {
      return exists(folder + "/../pmix/mca_psec_munge.so");
    });
  }
  if (built("s2")) runtime.clients.push_back({Flavor::LibPmi2, Route::Wire});
  if (built("s1")) runtime.clients.push_back({Flavor::LibPmi, Route::Srun});
}

// From 6.0 on, libmpi and libmpi_abi are only bindings in front of libopen_mpi.
const Object& core_of(const Object& object, const Image& image) {
  const Object* core =
      object.elf->imports("ompi_mpi_init") ? image.provider_of("ompi_mpi_init") : nullptr;
  return core ? *core : object;
}

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  const Object& core = core_of(object, image);
  const ElfFile& elf = *core.elf;
  const bool linked_in = &core == &image.program() && elf.mentions("ompi_mpi_init");
  if (!linked_in && !elf.defines("ompi_mpi_init") && !elf.defines("ompi_version_string")) {
    return std::nullopt;
  }
  Runtime runtime;
  runtime.name = "Open MPI";
  runtime.version = elf.constant("ompi_version_string");
  if (linked_in && runtime.version.empty()) runtime.version = first_version(elf.literals());
  const Object* opal = image.named("libopen-pal");
  runtime.component_folders = find_component_folders(opal ? *opal : core, image.env());
  const Version version = parse_version(runtime.version);
  if (version >= Version{5}) {
    runtime.clients = linked_clients(core, image);
    if (runtime.clients.empty()) runtime.clients.push_back({Flavor::Pmix, Route::Pmix});
    runtime.pmix = describe_pmix(image);
  } else if (version >= Version{3} || version == unknown_version) {
    add_component_clients(runtime, image);
  }
  return runtime;
}

Attempt attempt(const Runtime& runtime, const Environment& env, Server server) {
  const Client* pmix = runtime.client(Flavor::Pmix);
  if (parse_version(runtime.version) >= Version{5}) return {pmix, true};
  const auto allowed = [&](const char* name) { return component_allowed(env, "pmix", name); };
  if (!any(std::array{"pmix3x", "ext3x", "pmix2x", "ext2x", "pmix4x", "ext4x"}, allowed)) {
    pmix = nullptr;
  }
  // The component of the highest priority is used, and a failure does not fall back.
  if (pmix && server == Server::Pmix) return {pmix};
  const Client* s2 = runtime.client(Flavor::LibPmi2);
  if (s2 && allowed("s2") && server == Server::Pmi2) return {s2};
  const Client* s1 = runtime.client(Flavor::LibPmi);
  return {s1 && allowed("s1") ? s1 : pmix};
}

std::optional<Steering> steer(const Runtime& runtime, const Installation& installation) {
  auto steering = steer_to_first(runtime, installation);
  if (steering) steering->edits = steer_any_open_mpi();
  return steering;
}

}  // namespace

std::string component_file(const Runtime& runtime, std::string_view component) {
  for (std::string path : runtime.component_folders) {
    if (exists(path.append("/mca_").append(component).append(".so"))) return path;
  }
  return "";
}

bool component_allowed(const Environment& env, const std::string& framework,
                       std::string_view name) {
  const std::string list = env.get("OMPI_MCA_" + framework);
  return list.empty() || has(split(list, "^, "), name) != starts_with(list, "^");
}

// Before 4.0.6 and in 4.1.0, s1 and s2 outrank PMIx unless a variable that PMIx 4 dropped is set.
Edits steer_any_open_mpi() {
  return {Edit::set("OMPI_MCA_pmix", "^s1,s2,cray,flux,isolated")};
}

const Family open_mpi_family = {"openmpi", "Open MPI", recognise, attempt, steer};

}  // namespace mpicheck
