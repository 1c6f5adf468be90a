#pragma once

#include "base/text.hpp"

namespace mpicheck {

// The names in one of Slurm's lists, such as "head,rack[1-2]n[08-10,15]". Empty if it is malformed
// or longer than a step can be.
Words expand_host_list(std::string_view list);

}  // namespace mpicheck
