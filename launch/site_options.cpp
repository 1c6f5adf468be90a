#include "launch/site_options.hpp"

namespace mpicheck {

SiteOptions SiteOptions::parse(const Words& arguments) {
  constexpr std::string_view default_key = "default=";
  SiteOptions site;
  for (const std::string& typed : arguments) {
    const std::string argument = lower(trim(typed));
    if (starts_with(argument, default_key)) {
      const std::string_view value = trim(typed).substr(default_key.size());
      if (const auto mode = parse_mode(value)) {
        site.default_mode = *mode;
      } else {
        site.errors.push_back(unknown_mode(value, "plugstack.conf (default=)"));
      }
    } else if (one_of(argument, {"prolog_safe=checked", "prolog_safe=always"})) {
      site.always_prolog_safe = ends_with(argument, "always");
    } else if (argument == "log=syslog") {
      site.syslog = true;
    } else if (!argument.empty()) {
      site.errors.push_back("unknown argument \"" + printable(trim(typed)) +
                            "\" in plugstack.conf; use default=MODE, prolog_safe=checked|always "
                            "or log=syslog");
    }
  }
  return site;
}

}  // namespace mpicheck
