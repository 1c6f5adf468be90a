// Two files of one process that export the same names.
#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "check/families/open_mpi.hpp"
#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// The strong symbols that each pair of objects shares, by the objects' positions.
std::map<std::pair<size_t, size_t>, Words> shared_symbols(const std::vector<Object>& objects) {
  std::map<std::pair<size_t, size_t>, Words> shared;
  std::unordered_map<std::string_view, size_t> first_owner;
  for (size_t index = 0; index < objects.size(); ++index) {
    objects[index].elf->for_each_symbol([&](const ElfFile::Symbol& symbol) {
      if (!symbol.defined || !symbol.strong || one_of(symbol.name, {"_init", "_fini"})) return;
      const size_t owner = first_owner.emplace(symbol.name, index).first->second;
      if (owner == index) return;
      Words& names = shared[{owner, index}];
      if (names.empty() || names.back() != symbol.name) names.emplace_back(symbol.name);
    });
  }
  return shared;
}

Object open_object(const std::string& path) {
  return {std::string(base_name(path)), path, ElfFile::open(path)};
}

std::string find_hcoll(const Runtime& runtime, const Image& image) {
  if (const Object* loaded = image.named("libhcoll.so")) return loaded->path;
  const std::string component = component_file(runtime, "coll_hcoll");
  if (component.empty() || !component_allowed(image.env(), "coll", "hcoll")) return "";
  for (const Listing::Entry& entry : image.try_loading(component, runtime.object).entries) {
    if (starts_with(entry.name, "libhcoll.so")) return entry.path;
  }
  return "";
}

std::string without_ml(const std::string& setting) {
  if (setting.empty() || starts_with(setting, "^")) {
    return setting.empty() ? "^ml" : setting + ",ml";
  }
  Words kept = split(setting, ", ");
  kept.erase(std::remove(kept.begin(), kept.end(), "ml"), kept.end());
  return join(kept, ",");
}

}  // namespace

// hcoll began as a copy of the coll/ml component of Open MPI 1.8, and kept its symbols.
void symbol_clash(const Facts& facts, Findings& out) {
  const Runtime* runtime = facts.runtime();
  if (!runtime) return;
  const Image& image = *facts.image;
  const std::string ml = component_file(*runtime, "coll_ml");
  if (ml.empty() || !component_allowed(image.env(), "coll", "ml")) return;
  const std::string hcoll = find_hcoll(*runtime, image);
  if (hcoll.empty()) return;
  for (auto& [pair, names] : shared_symbols({open_object(hcoll), open_object(ml)})) {
    const std::string setting = without_ml(image.env().get("OMPI_MCA_coll"));
    names.resize(std::min<size_t>(names.size(), 5));
    out.push_back({Kind::SymbolClash,
                   Severity::Error,
                   fmt::format("{} would load hcoll and the coll/ml component, which export the "
                               "same symbols and crash MPI_Init",
                               facts.subject()),
                   {hcoll, ml, "both export " + join(names, ", ")},
                   fmt::format("Set OMPI_MCA_coll={} and preload {}.", setting, hcoll),
                   Repair::Edit,
                   {Edit::set("OMPI_MCA_coll", setting), Edit::append("LD_PRELOAD", hcoll)}});
  }
}

void duplicate_symbols(const Facts& facts, Findings& out) {
  if (!facts.image) return;
  // Not the executable: copy relocations make it repeat its libraries' variables.
  std::vector<Object> objects(facts.image->objects().begin() + 1, facts.image->objects().end());
  for (const Runtime& runtime : facts.runtimes) {
    for (const std::string& folder : runtime.component_folders) {
      for (const std::string& file : list_folder(folder)) {
        const Words parts = split(file, "_.");
        if (parts.size() > 3 && parts[0] == "mca" && parts.back() == "so" &&
            component_allowed(facts.image->env(), parts[1], parts[2])) {
          objects.push_back(open_object(join({folder, file}, "/")));
        }
      }
    }
  }
  for (const auto& [pair, names] : shared_symbols(objects)) {
    const auto is_glibc = [](const Object& object) {
      return starts_with_any(base_name(object.name), {"libc.so", "libm.so", "ld-linux"});
    };
    const Object& first = objects[pair.first];
    const Object& second = objects[pair.second];
    if (is_glibc(first) && is_glibc(second)) continue;
    out.push_back(
        {Kind::DuplicateSymbols, Severity::Info,
         fmt::format("{} and {} both export {} symbol{}", first.name, second.name, names.size(),
                     names.size() == 1 ? "" : "s"),
         names,
         fmt::format("This is often harmless. All callers get the symbols of {}.", first.name)});
  }
}

}  // namespace mpicheck::findings
