#include "check/site/slurm_library.hpp"

#include "check/families/open_mpi.hpp"
#include "check/site/slurm_files.hpp"

namespace mpicheck {
namespace {

// "22.05.8" or "24.05.0-0rc1"
bool is_slurm_version(std::string_view text) {
  return text.size() > 6 && text[2] == '.' && text[5] == '.' && to_number(text.substr(0, 2)) &&
         to_number(text.substr(3, 2)) && to_number(text.substr(6, 1));
}

bool is_plugin_folder(std::string_view text) {
  return starts_with(text, "/") && contains(text, "/lib") &&
         starts_with(base_name(text), "slurm") && !contains(base_name(text), ".");
}

// Its version is only returned by a function, so the literals must tell.
SlurmLibrary describe(const Listing::Entry& entry) {
  SlurmLibrary library;
  library.name = entry.name;
  library.path = entry.path;
  const auto elf = ElfFile::open(entry.path);
  for (std::string_view rest = elf->literals(); !rest.empty();) {
    const std::string_view text = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    if (library.release.empty() && is_slurm_version(text)) library.release = text.substr(0, 5);
    if (library.plugin_folder.empty() && is_plugin_folder(text)) library.plugin_folder = text;
  }
  if (!library.plugin_folder.empty()) {
    library.plugins_release = installed_release({library.plugin_folder});
  }
  return library;
}

// The file that is Slurm's libpmi or leads to it; empty if there is none.
std::string way_to_libpmi(const Runtime& runtime) {
  const Client* client = runtime.forced ? &*runtime.forced : runtime.client(Flavor::LibPmi);
  if (!client || client->route != Route::Srun) return "";
  return client->library.empty() ? component_file(runtime, "pmix_s1") : client->library;
}

}  // namespace

std::optional<SlurmLibrary> find_slurm_library(const Runtime& runtime, const Image& image) {
  const std::string file = way_to_libpmi(runtime);
  if (file.empty()) return std::nullopt;
  const bool linked =
      any(image.objects(), [&](const Object& object) { return object.path == file; });
  const Listing listing = linked ? image.listing() : image.try_loading(file, runtime.object);
  // In older releases libpmi needs libslurm itself.
  for (const char* prefix : {"libslurm_pmi.", "libslurm.", "libslurmfull."}) {
    for (const Listing::Entry& entry : listing.entries) {
      if (starts_with(base_name(entry.name), prefix)) return describe(entry);
    }
  }
  return std::nullopt;
}

}  // namespace mpicheck
