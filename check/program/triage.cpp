#include "check/program/triage.hpp"

#include "check/program/target.hpp"

namespace mpicheck {

bool can_start_or_load(const ElfFile& executable) {
  const auto starts_or_loads = [](std::string_view name) {
    return one_of(name, {"execl", "execle", "execlp", "execv", "execve", "execveat", "execvp",
                         "execvpe", "fexecve", "posix_spawn", "posix_spawnp", "system", "popen",
                         "dlopen", "dlmopen", "lt_dlopen", "lt_dlopenext"}) ||
           starts_with_any(name, {"_gfortran_execute_command_line", "_gfortran_system_sub"});
  };
  // An interpreter that lives in a library, behind a thin executable.
  const auto enters_interpreter = [](std::string_view name) {
    return one_of(name, {"Py_Main", "Py_BytesMain", "Py_Initialize", "Py_InitializeEx",
                         "Py_InitializeFromConfig", "JLI_Launch", "jl_load_repl", "Rf_mainloop",
                         "ruby_run_node", "perl_run", "Tcl_MainEx", "octave_main"});
  };
  // A static executable shows no imports, so it could do anything.
  return executable.needed().empty() || any(executable.imports(), starts_or_loads) ||
         any(executable.imports(), enters_interpreter);
}

bool may_embed_pmi(const ElfFile& file) {
  return (file.needed().empty() || file.imports("getenv")) && file.mentions("PMI");
}

bool plainly_serial(const Words& command, const Environment& env, bool asked) {
  const Target target = Target::find(command, env);
  const ElfFile& elf = *target.elf;
  if (target.kind == Target::Kind::Script) return !asked;
  if (target.kind == Target::Kind::BareWrapper) return true;
  if (target.kind != Target::Kind::Executable) return elf.state() == ElfFile::State::Missing;
  // Only a short cut: any other library is looked into by the agent.
  const auto may_lead_to_mpi = [](std::string_view library) {
    return !starts_with_any(
        library, {"libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux",
                  "libgcc_s.so", "libstdc++.so", "libgomp.so", "libgfortran.so", "libquadmath.so",
                  "libselinux.so", "libtinfo.so", "libz.so", "libexpat.so"});
  };
  return target.mpi4py.empty() && env.get("LD_PRELOAD").empty() &&
         !any(elf.needed(), may_lead_to_mpi) && !(asked && can_start_or_load(elf)) &&
         !may_embed_pmi(elf) && ElfFile::open(std::string(elf.interpreter()))->good();
}

}  // namespace mpicheck
