// MPICH and the MPIs that keep its start-up code: MVAPICH, ParaStation and Cray MPICH.
// The rules follow src/util/mpir_pmi.c.
#include "check/families/evidence.hpp"

namespace mpicheck {
namespace {

// The read-only data on both sides of a match.
std::string_view around(const ElfFile& elf, std::string_view found, size_t reach) {
  const size_t at = found.data() - elf.literals().data();
  return elf.literals().substr(at - std::min(at, reach), 2 * reach);
}

std::string version_of(const ElfFile& elf) {
  for (const char* symbol : {"MPII_Version_string", "MPIR_Version_string"}) {
    if (!elf.constant(symbol).empty()) return std::string(elf.constant(symbol));
  }
  // From 4.1 on the symbol is hidden. The constant lies near the device's name.
  const std::string_view device = elf.from(std::string_view("\0ch4:", 5));
  return first_version(device.empty() ? elf.literals() : around(elf, device, 4096));
}

std::string vendor_of(const ElfFile& elf) {
  const std::string_view banner = elf.from("PICH Version");
  if (!banner.empty()) return contains(around(elf, banner, 16), "MVAPICH") ? "MVAPICH" : "MPICH";
  if (elf.mentions("MVAPICH2 Version")) return "MVAPICH2";
  if (elf.mentions("CRAY MPICH")) return "Cray MPICH";
  // A static link drops the banner.
  return elf.defines("MPIR_Dup_fn") || elf.mentions("MPIR_CVAR_") ? "MPICH" : "";
}

void add_built_in_clients(const ElfFile& elf, Runtime& runtime) {
  const auto wire = embedded_wire_client(elf);
  if (!wire) return;
  // From 4.1 on the commands of both versions are there, whichever was configured.
  const bool has_both = wire->flavor == Flavor::Pmi1Wire && elf.mentions("fullinit");
  const bool only_pmi2 = has_both && elf.mentions("--with-pmi=pmi2");
  if (!only_pmi2) runtime.clients.push_back(*wire);
  if (only_pmi2 || (has_both && runtime.selects_by_variable)) {
    runtime.clients.push_back({Flavor::Pmi2Wire, Route::HydraWire});
  }
}

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  const ElfFile& elf = *object.elf;
  Runtime runtime;
  runtime.name = vendor_of(elf);
  if (runtime.name.empty()) return std::nullopt;
  runtime.version = version_of(elf);
  // A build that exports its version is older than any of these.
  if (!elf.defines("MPII_Version_string") && !elf.defines("MPIR_Version_string")) {
    runtime.selects_by_variable = elf.mentions("MPIR_CVAR_PMI_VERSION");
    runtime.rejects_pmix_launcher = elf.mentions("launcher not compatible");
    runtime.detects_launcher = runtime.rejects_pmix_launcher && elf.mentions("PMIX_NAMESPACE");
  }
  const std::vector<Client> linked = linked_clients(object, image);
  if (!any(linked, [](const Client& client) { return client.flavor != Flavor::Pmix; })) {
    add_built_in_clients(elf, runtime);
  }
  extend(runtime.clients, linked);
  runtime.pmix = describe_pmix(image);
  return runtime;
}

std::string setting_for(const Client& client) {
  if (client.flavor == Flavor::Pmix) return "x";
  return client.flavor == Flavor::Pmi1Wire || client.flavor == Flavor::LibPmi ? "1" : "2";
}

const Client* client_for(const Runtime& runtime, std::string_view setting) {
  for (const Client& client : runtime.clients) {
    if (setting_for(client) == setting) return &client;
  }
  return nullptr;
}

std::string users_setting(const Runtime& runtime, const Environment& env) {
  if (!runtime.selects_by_variable) return "1";
  if (const auto own = env.find("MVP_PMI_VERSION"); own && runtime.name == "MVAPICH") {
    return lower(*own);
  }
  for (const char* name :
       {"MPIR_CVAR_PMI_VERSION", "MPIR_PARAM_PMI_VERSION", "MPICH_PMI_VERSION"}) {
    if (const auto value = env.find(name)) return lower(*value);
  }
  return runtime.detects_launcher ? "auto" : "1";
}

Attempt attempt(const Runtime& runtime, const Environment& env, Server server) {
  const std::string setting = users_setting(runtime, env);
  const Client* client = client_for(runtime, setting);
  if (setting == "auto" && server == Server::Pmix) {
    client = client_for(runtime, "x");
  } else if (setting == "1" || setting == "auto") {
    for (const char* next : {"x", "2", "1"}) {
      if (const Client* built = client_for(runtime, next)) client = built;
    }
  }
  if (!client) return {};
  const bool notices_other_launcher =
      runtime.rejects_pmix_launcher &&
      (client->flavor == Flavor::Pmix ? server == Server::Pmi2
                                      : server == Server::Pmix && client->library.empty());
  return {client, !notices_other_launcher};
}

Edits pin(const std::string& setting) {
  return {Edit::set("MPIR_CVAR_PMI_VERSION", setting), Edit::unset("MVP_PMI_VERSION"),
          Edit::unset("MPIR_PARAM_PMI_VERSION"), Edit::unset("MPICH_PMI_VERSION")};
}

std::optional<Steering> steer(const Runtime& runtime, const Installation& installation) {
  auto steering = steer_to_first(runtime, installation);
  if (steering && runtime.selects_by_variable) steering->edits = pin(setting_for(steering->client));
  return steering;
}

}  // namespace

// MPICH 5.0 aborts when it sees two flavors. A build without PMI-1 falls to what it has.
Edits steer_any_mpich() {
  return pin("1");
}

const Family mpich_family = {"mpich", "MPICH", recognise, attempt, steer};

}  // namespace mpicheck
