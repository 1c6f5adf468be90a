// What an executable's own file tells, without its libraries.
#pragma once

#include "base/environment.hpp"
#include "check/elf/elf_file.hpp"

namespace mpicheck {

// Whether MPI could still turn up in it or in a child. Only the executable's own imports count:
// even ls reaches dlopen through its libraries.
bool can_start_or_load(const ElfFile& executable);

// Whether it may hold a PMI client of its own. All of them read a variable of their server.
bool may_embed_pmi(const ElfFile& file);

// True if the agent could only answer "change nothing". Unless the user `asked` for the check, that
// includes scripts and shells.
bool plainly_serial(const Words& command, const Environment& env, bool asked);

}  // namespace mpicheck
