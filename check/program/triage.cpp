#include "check/program/triage.hpp"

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
  // A static executable shows no imports, so it could do anything. So could one in Go, which makes
  // its own system calls.
  return executable.needed().empty() || executable.defines("_cgo_topofstack") ||
         any(executable.imports(), starts_or_loads) ||
         any(executable.imports(), enters_interpreter);
}

bool may_embed_pmi(const ElfFile& file) {
  return (file.needed().empty() || file.imports("getenv")) && file.mentions("PMI");
}

bool imports_mpi_init(const ElfFile& file) {
  return file.imports_any({"MPI_Init", "MPI_Init_thread", "mpi_init_"});
}

bool is_opaque(const Target& target) {
  return target.kind == Target::Kind::Script ||
         (target.kind == Target::Kind::Executable && can_start_or_load(*target.elf) &&
          !imports_mpi_init(*target.elf));
}

bool may_use_mpi(const Target& target) {
  const auto may_lead_to_mpi = [](std::string_view library) {
    return !starts_with_any(
        library, {"libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux",
                  "libgcc_s.so", "libstdc++.so", "libgomp.so", "libgfortran.so", "libquadmath.so",
                  "libselinux.so", "libtinfo.so", "libz.so", "libexpat.so"});
  };
  return target.kind == Target::Kind::Executable &&
         (!target.mpi4py.empty() || any(target.elf->needed(), may_lead_to_mpi) ||
          may_embed_pmi(*target.elf));
}

}  // namespace mpicheck
