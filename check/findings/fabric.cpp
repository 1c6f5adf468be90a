// A libfabric provider or an Open MPI component that was asked for, exists, and cannot be loaded
// by this program's loader. Tools such as fi_info use the system's loader and see no fault.
#include <fmt/format.h>

#include "check/families/open_mpi.hpp"
#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// Why the file cannot be loaded; empty if it can.
Words obstacles(const Image& image, const Runtime& runtime, const std::string& file) {
  const Listing listing = image.try_loading(file, runtime.object);
  const Words missing_anyway = image.listing().missing();
  Words reasons;
  for (const std::string& name : listing.missing()) {
    if (!has(missing_anyway, name)) reasons.push_back(fmt::format("{} needs {}", file, name));
  }
  if (image.listing().errors.empty()) extend(reasons, listing.errors);
  return reasons;
}

void report(const Facts& facts, Kind kind, Severity severity, const std::string& what,
            const std::string& setting, Words evidence, Findings& out) {
  const std::string& loader = facts.image->interpreter();
  const std::string message =
      fmt::format("{} cannot load {}: {}, which the program's dynamic loader {} cannot load",
                  facts.subject(), what, evidence.front(), loader);
  evidence.push_back("It was requested by " + setting + ".");
  out.push_back(
      {kind, severity, message, evidence,
       "Add the library's folder to LD_LIBRARY_PATH. If that loader is not the system's own, it "
       "skips the system's library folders, so relink the program with the system's loader."});
}

Words provider_files(const Environment& env, const std::string& provider) {
  const std::string stem = "lib" + (provider == "psm2" ? "psmx2" : provider) + "-";
  Words files;
  for (const std::string& folder : split(env.get("FI_PROVIDER_PATH"), ":@+")) {
    for (const std::string& file : list_folder(folder)) {
      if (starts_with(file, stem) && ends_with(file, "-fi.so")) {
        files.push_back(join({folder, file}, "/"));
      }
    }
  }
  return files;
}

void providers(const Facts& facts, const Runtime& runtime, Findings& out) {
  const Image& image = *facts.image;
  const bool intel = runtime.family == &intel_mpi_family;
  if (!intel && !image.named("libfabric.so")) return;
  const Environment& env = image.env();
  const char* variable =
      intel && env.has("I_MPI_OFI_PROVIDER") ? "I_MPI_OFI_PROVIDER" : "FI_PROVIDER";
  const std::string wanted = lower(env.get(variable));
  Words evidence;
  for (const std::string& choice : split(wanted, ", ")) {
    const Words files = provider_files(env, choice.substr(0, choice.find(';')));
    if (files.empty()) return;  // It may be built into libfabric.
    for (const std::string& file : files) {
      const Words reasons = obstacles(image, runtime, file);
      if (reasons.empty()) return;
      extend(evidence, reasons);
    }
  }
  if (evidence.empty()) return;
  // Other MPIs may use UCX or shared memory instead.
  const bool certain = intel && lower(env.get("I_MPI_FABRICS")) != "shm";
  report(facts, Kind::FabricProvider, certain ? Severity::Error : Severity::Warning,
         "the network driver (libfabric provider) " + wanted,
         fmt::format("{}={}", variable, env.get(variable)), evidence, out);
}

void components(const Facts& facts, const Runtime& runtime, Findings& out) {
  for (const std::string framework : {"pml", "btl", "mtl", "osc", "coll"}) {
    const std::string wanted = facts.image->env().get("OMPI_MCA_" + framework);
    if (starts_with(wanted, "^")) continue;
    for (const std::string& name : split(wanted, ", ")) {
      const std::string file = component_file(runtime, join({framework, name}, "_"));
      const Words reasons = file.empty() ? Words() : obstacles(*facts.image, runtime, file);
      if (reasons.empty()) continue;
      // Only the pml framework is opened by every run.
      report(facts, Kind::MpiComponent, framework == "pml" ? Severity::Error : Severity::Warning,
             fmt::format("the Open MPI component {}/{}", framework, name),
             fmt::format("OMPI_MCA_{}={}", framework, wanted), reasons, out);
    }
  }
}

}  // namespace

void fabric(const Facts& facts, Findings& out) {
  if (!facts.runtime() || !facts.calls_init) return;
  providers(facts, *facts.runtime(), out);
  components(facts, *facts.runtime(), out);
}

}  // namespace mpicheck::findings
