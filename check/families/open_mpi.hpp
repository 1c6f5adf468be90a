// Open MPI's components, for the findings that concern them.
#pragma once

#include "check/families/family.hpp"

namespace mpicheck {

// The file of a component, such as "coll_ml"; empty if it is absent or built in.
std::string component_file(const Runtime& runtime, std::string_view component);

// Whether OMPI_MCA_<framework> lets a component be opened.
bool component_allowed(const Environment& env, const std::string& framework, std::string_view name);

}  // namespace mpicheck
