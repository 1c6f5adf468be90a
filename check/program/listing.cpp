#include "check/program/listing.hpp"

namespace mpicheck {
namespace {

constexpr std::string_view arrow = " => ";
constexpr std::string_view not_found = " => not found";
constexpr std::string_view address = " (0x";

bool is_whole_entry(std::string_view line) {
  return ends_with(line, not_found) || (contains(line, address) && ends_with(line, ")"));
}

Listing::Entry parse_entry(std::string_view line) {
  if (ends_with(line, not_found)) {
    return {std::string(line.substr(0, line.size() - not_found.size())), ""};
  }
  line = line.substr(0, line.rfind(address));
  const size_t middle = line.find(arrow);
  if (middle == std::string_view::npos) return {std::string(line), std::string(line)};
  return {std::string(line.substr(0, middle)), std::string(line.substr(middle + arrow.size()))};
}

}  // namespace

Listing Listing::parse(std::string_view output) {
  constexpr std::string_view preload_error = "ERROR: ld.so: object ";
  Listing listing;
  std::string entry;  // A path may hold newlines, so an entry may span lines.
  for (const std::string& line : split(output, "\n")) {
    if (starts_with(line, "\t") || !entry.empty()) {
      entry = starts_with(line, "\t") ? line.substr(1) : entry.append("\n").append(line);
      if (!is_whole_entry(entry)) continue;
      if (!starts_with_any(entry, {"linux-vdso", "linux-gate"})) {
        listing.entries.push_back(parse_entry(entry));
      }
      entry.clear();
    } else if (starts_with(line, preload_error)) {
      const size_t size = line.rfind(": ignored") - preload_error.size();
      listing.ignored_preloads.push_back(line.substr(preload_error.size(), size));
    } else if (contains(line, "error while loading shared libraries") ||
               (contains(line, "' not found (required by") && !contains(line, "weak version"))) {
      listing.errors.push_back(line);
    }
  }
  return listing;
}

Words Listing::missing() const {
  Words names;
  for (const Entry& entry : entries) {
    if (entry.path.empty() && !has(names, entry.name)) names.push_back(entry.name);
  }
  return names;
}

}  // namespace mpicheck
