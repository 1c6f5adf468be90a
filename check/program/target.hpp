// From a command line to the file that matters, through wrappers and #! lines.
#pragma once

#include "base/environment.hpp"
#include "check/elf/elf_file.hpp"

namespace mpicheck {

struct Target {
  enum class Kind {
    Executable,
    Launcher,     // serves PMI itself
    Script,       // could run anything
    BareWrapper,  // env with no command
    Broken,       // see elf->problem()
  };
  // How sure it is that the command leads to this file.
  enum class Sight {
    Direct,    // it is the program, or stands behind known wrappers
    Written,   // the text of a script in front of it says that it is started or imported
    Possible,  // it is an argument of a program that can start it, or imported in a branch
  };
  Kind kind = Kind::Broken;
  Sight sight = Sight::Direct;
  std::string label;  // as typed
  std::string path;
  std::shared_ptr<const ElfFile> elf;
  Words through;              // the wrappers and scripts in front of it
  size_t typed_wrappers = 0;  // how many of those stand in the command itself, before any script
  Edits edits;                // what the wrappers do to the environment
  std::string mpi4py;         // the module, if this is a Python that imports it
  std::string spawn_call;     // in that Python code
  std::string missing_interpreter;  // of a script
  bool reads_arguments = false;     // other arguments could lead to another target

  // What the kernel starts in the end, and with which words. For a script, that is its interpreter.
  std::string executable;
  Words command;

  // Of what stands in front of it, or of its Python code.
  std::string separate_work;  // a sign of a task farm, as in "farm.py uses SLURM_PROCID"
  bool hides_edits = false;   // `edits` may not be all

  // Through known wrappers only. `path` is the file of the first word; by default, the one that
  // slurmstepd would take.
  static Target find(Words command, Environment env, std::string path = "");
};

}  // namespace mpicheck
