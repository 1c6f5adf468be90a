#include "check/pmi.hpp"

namespace mpicheck {

std::optional<Server> parse_server(std::string_view type) {
  constexpr std::string_view versioned = "pmix_v";
  if (one_of(type, {"", "none", "openmpi"})) return Server::None;
  if (starts_with(type, versioned) && to_number(type.substr(versioned.size()))) return Server::Pmix;
  for (const Server server : all_servers) {
    if (type == name_of(server)) return server;
  }
  return std::nullopt;
}

std::string name_of(Server server) {
  constexpr std::array names = {"none", "pmi2", "pmix", "cray_shasta"};
  return names.at(static_cast<size_t>(server));
}

std::string id_of(Flavor flavor) {
  constexpr std::array ids = {"pmi1-wire", "pmi2-wire", "libpmi", "libpmi2", "pmix"};
  return ids.at(static_cast<size_t>(flavor));
}

std::string name_of(Flavor flavor) {
  constexpr std::array names = {"PMI-1", "PMI-2", "PMI-1 (libpmi)", "PMI-2 (libpmi2)", "PMIx"};
  return names.at(static_cast<size_t>(flavor));
}

bool reaches(Route route, Server server) {
  return route == Route::Srun || (route == Route::Wire && server == Server::Pmi2) ||
         (route == Route::Pmix && server == Server::Pmix) ||
         (route == Route::Pals && server == Server::CrayShasta);
}

}  // namespace mpicheck
