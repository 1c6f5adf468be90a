// Evidence of PMI clients and versions that several families share.
#pragma once

#include "check/families/family.hpp"

namespace mpicheck {

// A wire client built into the file. Its flavor is PMI-1 if the file has the commands of both.
std::optional<Client> embedded_wire_client(const ElfFile& elf);

// The clients that `user` calls in PMI libraries.
std::vector<Client> linked_clients(const Object& user, const Image& image);

// Where the calls to a PMI library go.
Route route_of_library(const ElfFile& library);

PmixLibrary describe_pmix(const Image& image);

// The first string in `bytes` that begins like a version number.
std::string first_version(std::string_view bytes);

}  // namespace mpicheck
