#include "launch/site_options.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include "base/search_path.hpp"
#include "base/system.hpp"

namespace mpicheck {
namespace {

constexpr size_t most_words = 64;  // of a command, among which a program is looked for

void set_mode(SiteOptions& site, Mode& mode, const std::string& key, const std::string& value,
              Mode most) {
  const auto chosen = parse_mode(value);
  if (chosen && *chosen <= most) {
    mode = *chosen;
  } else {
    site.errors.push_back(chosen ? key + "= in plugstack.conf takes only off, audit or warn"
                                 : unknown_mode(value, "plugstack.conf (" + key + "=)"));
  }
}

// A list that is left empty by mistake admits nobody.
void add_names(SiteOptions& site, std::optional<Words>& list, const std::string& key,
               const std::string& value) {
  const Words names = split(lower(value), ",\"");
  if (names.empty()) {
    site.errors.push_back(key + "= in plugstack.conf names nothing; its list must have no spaces");
  }
  extend(list ? *list : list.emplace(), names);
}

void add_exemptions(SiteOptions& site, const std::string& value) {
  for (std::string pattern : split(value, ",\"")) {
    while (pattern.size() > 1 && ends_with(pattern, "/")) pattern.pop_back();
    if (starts_with_any(pattern, {"/", "*"})) {
      site.exempt.push_back(pattern);
    } else {
      site.errors.push_back("exempt= in plugstack.conf needs a whole path, not \"" +
                            printable(pattern) + "\"");
    }
  }
}

bool take(SiteOptions& site, const std::string& key, const std::string& value) {
  if (key == "default") {
    set_mode(site, site.default_mode, key, value, Mode::Bridge);
  } else if (key == "otherwise") {
    set_mode(site, site.scope.otherwise, key, value, Mode::Warn);
  } else if (one_of(key, {"partitions", "partition"})) {
    add_names(site, site.scope.partitions, key, value);
  } else if (one_of(key, {"accounts", "account"})) {
    add_names(site, site.scope.accounts, key, value);
  } else if (one_of(key, {"users", "user"})) {
    add_names(site, site.scope.users, key, value);
    extend(site.users_as_typed, split(value, ",\""));
  } else if (key == "exempt") {
    add_exemptions(site, value);
  } else if (key == "mute") {
    extend(site.errors, site.manner.mute(value, "mute= in plugstack.conf"));
  } else if (key == "help") {
    site.manner.help = value;
  } else if (key == "prolog_safe" && one_of(lower(value), {"checked", "always"})) {
    site.always_prolog_safe = lower(value) == "always";
  } else if (key == "log" && lower(value) == "syslog") {
    site.syslog = true;
  } else {
    return false;
  }
  return true;
}

}  // namespace

SiteOptions SiteOptions::parse(const Words& arguments) {
  SiteOptions site;
  bool lost_a_limit = false;
  for (const std::string& typed : arguments) {
    const std::string argument(trim(typed));
    const size_t equals = std::min(argument.find('='), argument.size());
    const std::string value = argument.substr(std::min(equals + 1, argument.size()));
    if (argument.empty() || take(site, lower(argument.substr(0, equals)), value)) continue;
    site.errors.push_back("unknown argument \"" + printable(argument) +
                          "\" in plugstack.conf; see man spank_mpi_check");
    // As a misspelt partitions=, accounts=, users= or exempt= would begin.
    if (!starts_with_any(lower(argument), {"pa", "ac", "us", "ex"})) continue;
    site.errors.back() += ". It may be meant to limit the default, so no job gets that";
    lost_a_limit = true;
  }
  if (lost_a_limit) site.scope.users.emplace();
  return site;
}

// A program may be installed on the nodes alone. A file that is here and cannot run is only input.
bool SiteOptions::exempts(const Words& words, const Environment& env,
                          const std::string& folder) const {
  const auto matches = [this](const std::string& path) {
    return any(exempt, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), path.c_str(), FNM_LEADING_DIR) == 0;
    });
  };
  for (size_t index = 0; !exempt.empty() && index < std::min(words.size(), most_words); ++index) {
    const std::string& word = words[index];
    const bool is_in_folder = !folder.empty() && !starts_with(word, "/") &&
                              (contains(word, "/") || exists(join({folder, word}, "/")));
    const std::string path = is_in_folder          ? join({folder, word}, "/")
                             : contains(word, "/") ? word
                                                   : resolve_like_shell(word, env);
    const bool is_input = exists(path) && (access(path.c_str(), X_OK) != 0 || exists(path + "/."));
    if (!starts_with(word, "-") && !path.empty() && !is_input &&
        (matches(path) || matches(real_path(path)))) {
      return true;
    }
  }
  return false;
}

}  // namespace mpicheck
