#include "check/families/evidence.hpp"

#include "check/families/pmi_api.hpp"

namespace mpicheck {
namespace {

using namespace std::string_view_literals;

// True if the shim's library of that soname could stand in for what `user` takes from it.
template <typename Functions>
bool shim_covers(const Object& user, const Object& library, std::string_view stem,
                 std::string_view prefix, const Functions& functions) {
  const std::string name = std::string(stem) + ".so";
  if (!one_of(library.name, {name, name + ".0", name + ".1"})) return false;
  return !any(user.elf->imports(), [&](std::string_view symbol) {
    if (!starts_with(symbol, "PMI") || has(functions, symbol)) return false;
    return library.path.empty() ? starts_with(symbol, prefix) : library.elf->defines(symbol);
  });
}

std::optional<Client> linked_client(const Object& user, const Image& image, Flavor flavor) {
  const char* init = flavor == Flavor::Pmix      ? "PMIx_Init"
                     : flavor == Flavor::LibPmi2 ? "PMI2_Init"
                                                 : "PMI_Init";
  if (!user.elf->imports(init)) return std::nullopt;
  const Object* library = image.provider_of(init);
  if (!library) library = image.named(flavor == Flavor::Pmix ? "libpmix." : id_of(flavor) + ".");
  if (!library) return std::nullopt;

  Client client{flavor, Route::Nowhere, library->path.empty() ? library->name : library->path};
  if (!library->path.empty()) client.route = route_of_library(*library->elf);
  if (flavor == Flavor::LibPmi) {
    client.shim_fits = shim_covers(user, *library, "libpmi", "PMI_", libpmi_functions);
  } else if (flavor == Flavor::LibPmi2) {
    client.shim_fits = shim_covers(user, *library, "libpmi2", "PMI2_", libpmi2_functions);
  }
  client.found_by_rpath =
      user.elf->rpath_beats_environment() || image.program().elf->rpath_beats_environment();
  return client;
}

bool calls_srun(const ElfFile& elf) {
  return elf.imports_any({"slurm_pmi_get_kvs_comm_set", "slurm_get_kvs_comm_set"});
}

}  // namespace

std::optional<Client> embedded_wire_client(const ElfFile& elf) {
  // PMIx clients name PMI_FD too, but never the wire commands.
  if (!elf.mentions("response_to_init") && !elf.mentions("cmd=init pmi_version")) {
    return std::nullopt;
  }
  if (!elf.mentions("PMI_FD\0"sv)) return std::nullopt;
  const bool only_pmi2 = !elf.mentions("barrier_in") && elf.mentions("fullinit");
  return Client{only_pmi2 ? Flavor::Pmi2Wire : Flavor::Pmi1Wire, Route::Wire};
}

Route route_of_library(const ElfFile& library) {
  if (calls_srun(library)) return Route::Srun;
  if (library.defines("PMI_CRAY_Get_app_size")) return Route::Pals;
  const bool is_libpmix = library.defines("PMIx_Init") && !library.defines("PMI_Init");
  if (is_libpmix || library.imports("PMIx_Init") || library.defines("PMIx_server_init")) {
    return Route::Pmix;
  }
  return Route::Wire;
}

std::vector<Client> linked_clients(const Object& user, const Image& image) {
  std::vector<Client> clients;
  for (const Flavor flavor : {Flavor::LibPmi, Flavor::LibPmi2, Flavor::Pmix}) {
    if (auto client = linked_client(user, image, flavor)) clients.push_back(*client);
  }
  // Slurm's libpmi.a, linked in.
  if (!starts_with(user.name, "libpmi") && calls_srun(*user.elf)) {
    clients.push_back({Flavor::LibPmi, Route::Srun});
  }
  return clients;
}

PmixLibrary describe_pmix(const Image& image) {
  constexpr std::string_view label = "OpenPMIx ";
  const Object* library = image.provider_of("PMIx_Init");
  if (!library) return {};
  PmixLibrary pmix;
  if (library->elf->defines("PMIx_Group_construct")) {
    pmix.version = {4};  // or later, which makes no difference here
  } else if (const std::string_view text = library->elf->from(label); !text.empty()) {
    pmix.version = parse_version(text.substr(label.size(), 16));
  }
  if (!contains(image.env().get("PMIX_SECURITY_MODE"), "munge")) return pmix;
  pmix.has_munge = library->elf->imports("munge_encode") ||
                   exists(dir_name(real_path(library->path)) + "/pmix/mca_psec_munge.so");
  return pmix;
}

std::string first_version(std::string_view bytes) {
  constexpr size_t longest = 12;
  for (size_t dot = bytes.find('.'); dot != std::string_view::npos;
       dot = bytes.find('.', dot + 1)) {
    size_t start = dot;
    while (start > 0 && bytes[start - 1] >= '0' && bytes[start - 1] <= '9') --start;
    if (start == dot || start == 0 || bytes[start - 1] != '\0') continue;
    std::string_view text = bytes.substr(start, longest + 1);
    text = text.substr(0, text.find('\0'));
    if (text.size() <= longest && parse_version(text)[0] > 0 && text.back() != '.' &&
        text.find_first_not_of("0123456789.abcpr-") == std::string_view::npos) {
      return std::string(text);
    }
  }
  return "";
}

}  // namespace mpicheck
