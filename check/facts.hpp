// Everything that reading files can tell about a command. Nothing after this does I/O.
#pragma once

#include "check/families/family.hpp"
#include "check/finding.hpp"
#include "check/program/target.hpp"
#include "check/program/variables.hpp"
#include "check/site/slurm_library.hpp"

namespace mpicheck {

struct Facts {
  Words command;
  Target target;
  std::optional<Image> image;     // for an executable
  std::vector<Runtime> runtimes;  // see find_runtimes
  bool opaque = false;            // MPI could turn up later, in it or in a child
  bool calls_init = false;        // and does not merely link an MPI
  bool reads_attributes = false;  // such as MPI_APPNUM
  bool never_collects = false;    // it calls PMIx_Fence, and never asks that for data
  // One function of each kind that it or a library of its calls, if any.
  std::string spawn_call, session_call, connection_call;
  bool uses_nvshmem = false;
  bool reads_task_number = false;  // the program itself asks Slurm which task it is
  std::optional<SlurmLibrary> slurm_library;
  Findings findings;  // those that hold under every server

  // Of the first MPI program that the command leads to, or else of the command itself.
  static Facts gather(const Words& command, const Environment& env, Occasion occasion);
  static Facts of_target(Words command, Target target, Environment env, Occasion occasion);
  // Of a running process that `command` has started.
  static Facts of_process(Words command, Image image);

  // The one that decides the launch; null if the program has none of its own.
  const Runtime* runtime() const {
    return runtimes.empty() || runtimes[0].object.preload_only ? nullptr : runtimes.data();
  }
  // Otherwise the program may only be read, or get other libraries than it seems to.
  bool is_sure() const { return target.sight != Target::Sight::Possible && !target.hides_edits; }
  // "./solver (MPICH 4.0.2)"
  std::string subject() const {
    return runtime() ? target.label + " (" + runtime()->title() + ")" : target.label;
  }
};

}  // namespace mpicheck
