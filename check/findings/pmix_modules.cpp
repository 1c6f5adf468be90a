// Security (psec) and data store (gds) modules that a PMIx client and Slurm's server do not share.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {
namespace {

// Whether an MCA list such as "a,b" or "^a" leaves any of the server's modules.
bool leaves_any(const std::string& list, const Words& offered) {
  return any(offered, [&](const std::string& module) {
    return has(split(list, "^, "), module) != starts_with(list, "^");
  });
}

bool older_than(const PmixLibrary& pmix, const Version& version) {
  return pmix.version != unknown_version && pmix.version < version;
}

void security(const Launch& launch, Findings& out) {
  const std::string mode = launch.env.get("PMIX_SECURITY_MODE");
  const Words offered = split(mode, ", ");
  const std::string chosen = launch.env.get("PMIX_MCA_psec");
  const PmixLibrary& pmix = launch.runtime.pmix;
  if (offered.empty()) return;
  // PMIx 3.2 follows the server's list. Before that, "none" is opened only on request.
  const bool follows = !older_than(pmix, {3, 2});
  const bool lacks_munge = has(offered, "munge") && !pmix.has_munge;
  const bool shares_one = has(offered, "native") || (has(offered, "munge") && pmix.has_munge) ||
                          (has(offered, "none") && follows);
  const bool fails = chosen.empty() ? !shares_one : !leaves_any(chosen, offered);
  if (!fails && !(chosen.empty() && follows && lacks_munge)) return;

  Finding finding{
      Kind::PmixSecurity,
      fails || older_than(pmix, {3, 2, 4}) ? Severity::Error : Severity::Warning,
      fmt::format("{} cannot use the security mode \"{}\" that Slurm's --mpi=pmix asks for",
                  launch.facts.subject(), mode),
      {"PMIX_SECURITY_MODE=" + mode}};
  if (!chosen.empty()) finding.evidence.push_back("PMIX_MCA_psec=" + chosen);
  finding.about_server = true;
  // We never switch security off for a user: the bridge has its own.
  finding.repair = has(offered, "native") ? Repair::Edit : Repair::Bridge;
  for (const char* module : {"none", "native"}) {
    if (has(offered, module)) finding.edits = {Edit::set("PMIX_MCA_psec", module)};
  }
  out.push_back(finding);
}

void data_store(const Launch& launch, Findings& out) {
  const std::string mode = launch.env.find("PMIX_GDS_MODULE").value_or("ds21,ds12,hash");
  const std::string chosen = launch.env.get("PMIX_MCA_gds");
  Finding finding{Kind::PmixStore, Severity::Error};
  if (!chosen.empty() && !leaves_any(chosen, {"hash"})) {
    // Every client needs hash for its own data, whatever it shares with the server.
    finding.sentence = fmt::format(
        "PMIX_MCA_gds={} turns off the \"hash\" data store, which {} needs to start MPI", chosen,
        launch.facts.subject());
  } else if (chosen.empty() && contains(mode, "ds") && older_than(launch.runtime.pmix, {4})) {
    finding.severity = Severity::Warning;
    finding.sentence = fmt::format(
        "{} has an old start-up library (PMIx) that can misread Slurm's data, and then does not "
        "notice which ranks share a node",
        launch.facts.subject());
  } else {
    return;
  }
  finding.evidence = {"Slurm provides these data stores: " + mode};
  finding.about_server = true;
  finding.repair = Repair::Edit;
  finding.edits = {Edit::set("PMIX_MCA_gds", "hash")};
  out.push_back(finding);
}

}  // namespace

void pmix_modules(const Launch& launch, Findings& out) {
  if (!launch.uses(Route::Pmix)) return;
  security(launch, out);
  data_store(launch, out);
}

}  // namespace mpicheck::findings
