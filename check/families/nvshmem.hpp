#pragma once

#include "check/families/family.hpp"

namespace mpicheck {

constexpr const char* nvshmem_variable = "NVSHMEM_BOOTSTRAP_PMI";

// Whether the object holds NVSHMEM and the environment leaves it on its PMI bootstrap.
bool bootstraps_nvshmem(const Object& object, const Image& image);

// What the variable selects; nothing for a value that NVSHMEM rejects.
std::optional<Client> nvshmem_client(const Environment& env);

}  // namespace mpicheck
