// The program cannot even be loaded.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// The mismatch covers a missing PMI library, or the Slurm that its libpmi needs, and the shim can
// stand in for it.
bool shim_replaces(const Facts& facts, const Object& object) {
  const bool is_slurm = facts.slurm_library && facts.slurm_library->name == object.name;
  return facts.runtime() != nullptr && any(facts.runtime()->clients, [&](const Client& client) {
           return client.shim_fits &&
                  (client.library == object.name ||
                   (is_slurm && has(object.needed_by, base_name(client.library))));
         });
}

std::string library_remedy(const Image& image) {
  // sbatch leaves its --export in a variable; srun's shows only in what else is gone.
  const Environment& env = image.env();
  const bool restricted =
      !starts_with(lower(env.find("SLURM_EXPORT_ENV").value_or("all")), "all") ||
      (env.has("SLURM_STEP_ID") && !env.has("PATH"));
  if (restricted && !env.has("LD_LIBRARY_PATH")) {
    return "Because of --export, the tasks did not get LD_LIBRARY_PATH. Give srun --export=ALL.";
  }
  return "Load the module that provides it, or add its folder to LD_LIBRARY_PATH.";
}

void missing_libraries(const Facts& facts, Findings& out) {
  const Image& image = *facts.image;
  Words names;
  Words evidence;
  for (const Object& object : image.objects()) {
    if (!object.path.empty() || has(names, object.name) || shim_replaces(facts, object)) continue;
    names.push_back(object.name);
    evidence.push_back(join(object.chain(), " -> "));
  }
  if (names.empty()) return;
  evidence.push_back("loader: " + image.interpreter());
  out.push_back({Kind::MissingLibrary, Severity::Error,
                 fmt::format("{} needs {}, which the dynamic loader cannot find",
                             facts.target.label, join(names, ", ")),
                 evidence, library_remedy(image)});
}

void broken_program(const Target& target, Findings& out) {
  const ElfFile::State state = target.elf->state();
  // binfmt_misc may run another architecture or format, and execute-only files do run.
  const bool emulated = target.elf->is_32_bit() || any(list_folder("/proc/sys/fs/binfmt_misc"),
                                                       [](const std::string& handler) {
                                                         return starts_with(handler, "qemu");
                                                       });
  const bool certain = state == ElfFile::State::Missing || state == ElfFile::State::Corrupt ||
                       (state == ElfFile::State::Foreign && !emulated);
  out.push_back(
      {state == ElfFile::State::Foreign ? Kind::ForeignArchitecture : Kind::BadProgram,
       certain ? Severity::Error : Severity::Warning,
       fmt::format("{} {}", target.label,
                   target.elf->good() ? "is started through too many wrappers to be checked"
                                      : target.elf->problem()),
       {"path: " + target.path},
       state == ElfFile::State::Foreign ? "Build it for this node, or choose other nodes."
                                        : "Check the name, or copy or build it again."});
}

}  // namespace

void unloadable(const Facts& facts, Findings& out) {
  const std::string& label = facts.target.label;
  if (facts.target.kind == Target::Kind::Broken) broken_program(facts.target, out);
  if (const std::string& missing = facts.target.missing_interpreter; !missing.empty()) {
    out.push_back(
        {Kind::BadInterpreter,
         Severity::Error,
         fmt::format("{} cannot start: its interpreter {} does not exist", label, missing),
         {"#!" + missing},
         ends_with(missing, "\r") ? "It has Windows line ends; convert it with dos2unix."
                                  : "Install the interpreter, or correct the #! line."});
  }
  if (!facts.image) return;
  const Image& image = *facts.image;
  if (!image.unlisted().empty()) {
    const ElfFile::State loader = ElfFile::open(image.interpreter())->state();
    if (loader != ElfFile::State::Good && loader != ElfFile::State::Unreadable) {
      out.push_back({Kind::BadInterpreter,
                     Severity::Error,
                     fmt::format("{} cannot start: {}", label, image.unlisted()),
                     {"PT_INTERP: " + image.interpreter()},
                     "Run it where that loader exists, or relink it with the system's loader."});
    } else {
      out.push_back(
          {Kind::LibrariesUnknown,
           Severity::Info,
           fmt::format("the libraries of {} could not be listed: {}", label, image.unlisted()),
           {"PT_INTERP: " + image.interpreter()},
           "Run ldd on the program to see its libraries."});
    }
  }
  if (!image.listing().errors.empty()) {
    out.push_back(
        {Kind::BadLibrary, Severity::Error,
         fmt::format("{} needs a library that the dynamic loader finds but rejects", label),
         image.listing().errors, "Check LD_LIBRARY_PATH, or rebuild the program on this system."});
  }
  missing_libraries(facts, out);
}

}  // namespace mpicheck::findings
