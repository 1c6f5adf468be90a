// `mpi-check node`.
#include <unistd.h>

#include "check/json.hpp"
#include "prolog/validator/commands.hpp"
#include "prolog/validator/node_checks.hpp"
#include "report/render.hpp"

namespace mpicheck::validator {

int node(bool json) {
  const Findings findings = check_node(Environment::current(), own_installation(), Purpose::Advice);
  const bool unfit = any(findings, [](auto& one) { return one.severity == Severity::Error; });
  const bool unknown = any(findings, [](auto& one) { return one.kind == Kind::NoSlurmConf; });
  const std::string verdict = unfit ? "unfit" : unknown ? "undetermined" : "fit";
  std::string text;
  if (json) {
    text = to_json(findings, {{"verdict", verdict}}) + "\n";
  } else {
    for (const Finding& finding : findings) text += render(finding.message(), wants_colour());
    text += "node: " + (unknown && !unfit ? "could not be fully checked" : verdict) + "\n";
  }
  write_all(STDOUT_FILENO, text);
  return unfit ? would_fail : unknown ? undetermined : fine;
}

}  // namespace mpicheck::validator
