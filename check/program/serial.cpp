#include "check/program/serial.hpp"

#include "check/program/behind.hpp"
#include "check/program/triage.hpp"

namespace mpicheck {

bool plainly_serial(const Words& command, const Environment& env, bool asked, Look look) {
  const std::vector<Target> targets = look == Look::Behind && !asked
                                          ? find_candidates(command, env)
                                          : std::vector{Target::find(command, env)};
  const Target& target = targets[0];
  const ElfFile& elf = *target.elf;
  if (any(targets, may_use_mpi)) return false;
  if (target.kind == Target::Kind::Script) return !asked;
  if (target.kind == Target::Kind::BareWrapper) return true;
  if (target.kind != Target::Kind::Executable) return elf.state() == ElfFile::State::Missing;
  return env.get("LD_PRELOAD").empty() && !(asked && can_start_or_load(elf)) &&
         ElfFile::open(std::string(elf.interpreter()))->good();
}

}  // namespace mpicheck
