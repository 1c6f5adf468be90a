#include "prolog/validator/report/entry.hpp"

#include <nlohmann/json.hpp>

namespace mpicheck::validator {
namespace {

using nlohmann::json;

// A log may have millions of lines, so no document is built for each.
struct Reader : json::json_sax_t {
  LogEntry entry;
  std::string uid, last_key, finding_id;
  int depth = 0;
  bool has_lasting_error = false;  // one that neither the bridge nor a variable cures

  bool string(string_t& value) override {
    if (depth == 1) {
      for (const auto& [name, field] :
           {std::pair<std::string_view, std::string*>{"step", &entry.step},
            {"user", &entry.user},
            {"uid", &uid},
            {"program", &entry.program},
            {"mode", &entry.mode},
            {"action", &entry.action},
            {"verdict", &entry.verdict},
            {"outcome", &entry.outcome},
            {"under_fix", &entry.under_fix},
            {"ending", &entry.ending}}) {
        if (last_key == name) *field = value;
      }
    } else if (last_key == "id") {
      finding_id = value;
    } else if (last_key == "severity" && value == "error") {
      has_lasting_error |= !starts_with_any(
          finding_id,
          {"pmi", "intel-", "stale-", "rank-map", "nvshmem-", "no-home", "libpmi-", "preload-pmi"});
    }
    return true;
  }
  bool key(string_t& name) override { return (last_key = name, true); }
  bool start_object(size_t /*size*/) override { return (++depth, true); }
  bool end_object() override { return (--depth, true); }
  bool start_array(size_t /*size*/) override { return (++depth, true); }
  bool end_array() override { return (--depth, true); }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
#if NLOHMANN_JSON_VERSION_MINOR >= 8  // EPEL 8 has 3.6.
  bool binary(binary_t& /*value*/) override {
    return true;
  }
#endif
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    return false;
  }
};

}  // namespace

std::optional<LogEntry> LogEntry::parse(std::string_view line) {
  const size_t start = line.find("{\"");
  Reader reader;
  if (start == std::string_view::npos ||
      !json::sax_parse(line.substr(start), &reader, json::input_format_t::json, false)) {
    return std::nullopt;
  }
  LogEntry& entry = reader.entry;
  if (entry.step.empty() || entry.action.empty() || entry.verdict.empty()) return std::nullopt;
  // Lines of release 0.1.0 have neither field.
  if (entry.user.empty()) entry.user = reader.uid;
  if (entry.under_fix.empty()) {
    const bool is_cured =
        entry.verdict == "mismatch" || one_of(entry.outcome, {"fails", "may-fail"});
    entry.under_fix = reader.has_lasting_error ? "refuse" : is_cured ? "repair" : "warn";
  }
  return std::move(entry);
}

}  // namespace mpicheck::validator
