#include "check/json.hpp"

#include "report/render.hpp"

namespace mpicheck {
namespace {

using nlohmann::json;

json with_findings(const Findings& findings, const std::map<std::string, std::string>& extra) {
  json result = extra;
  result["findings"] = json::array();
  for (const Finding& finding : findings) {
    result["findings"].push_back({{"id", std::string(id_of(finding.kind))},
                                  {"severity", name_of(finding.severity)},
                                  {"message", finding.sentence},
                                  {"evidence", finding.evidence},
                                  {"remedy", finding.remedy}});
  }
  return result;
}

}  // namespace

std::string one_line(const json& value) {
  return value.dump(-1, ' ', true, json::error_handler_t::replace);
}

json as_json(const Facts& facts, const Situation& situation, const Assessment& assessment) {
  json result = with_findings(assessment.findings, {});
  result["program"] = facts.target.label;
  result["runtime"] = nullptr;
  if (const Runtime* runtime = facts.runtime()) {
    result["runtime"] = {{"family", std::string(runtime->family->id)},
                         {"name", runtime->name},
                         {"version", runtime->version},
                         {"library", runtime->object.path}};
  }
  result["speaks"] = json::array();
  for (const Client& client : assessment.speaks) result["speaks"].push_back(id_of(client.flavor));
  result["served"] = situation.served;
  result["verdict"] = name_of(assessment.verdict);
  result["outcome"] = name_of(assessment.outcome);
  return result;
}

std::string to_json(const Facts& facts, const Situation& situation, const Assessment& assessment,
                    const std::map<std::string, std::string>& extra) {
  json result = extra;
  result.update(as_json(facts, situation, assessment));
  return one_line(result);
}

std::string to_json(const Findings& findings, const std::map<std::string, std::string>& extra) {
  return one_line(with_findings(findings, extra));
}

}  // namespace mpicheck
