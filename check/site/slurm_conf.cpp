#include "check/site/slurm_conf.hpp"

#include <climits>

#include "base/search_path.hpp"
#include "base/system.hpp"

namespace mpicheck {
namespace {

std::string find_file(const Environment& env) {
  if (!env.get("SLURM_CONF").empty()) return env.get("SLURM_CONF");
  // The last is where slurmd keeps it on a configless cluster.
  Words places = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                  "/run/slurm/conf/slurm.conf"};
  const std::string srun = resolve_like_shell("srun", env);
  if (!srun.empty()) places.insert(places.begin(), dir_name(dir_name(srun)) + "/etc/slurm.conf");
  const auto found = std::find_if(places.begin(), places.end(), exists);
  return found == places.end() ? "" : *found;
}

constexpr std::string_view spaces = " \t\n\v\f\r";

// Takes the next line off `text`, with those that continue it and without comments. A backslash
// keeps the character that follows it.
std::string take_line(std::string_view& text) {
  std::string line;
  while (!text.empty()) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (letter == '\n') break;
    if (letter != '#' && letter != '\\') {
      line += letter;
      continue;
    }
    const std::string_view rest = text.substr(0, text.find('\n'));
    const size_t next = rest.find_first_not_of(spaces);
    if (letter == '#') {
      text.remove_prefix(rest.size());
    } else if (next == std::string_view::npos || (next > 0 && rest[next] == '#')) {
      text.remove_prefix(std::min(rest.size() + 1, text.size()));
    } else {
      line += text.front();
      text.remove_prefix(1);
    }
  }
  return line;
}

// Only in quotes can it have spaces.
std::string_view first_value(std::string_view text) {
  const size_t close = starts_with(text, "\"") ? text.find('"', 1) : std::string_view::npos;
  const bool is_quoted = close != std::string_view::npos && trim(text.substr(close + 1, 1)).empty();
  return is_quoted ? text.substr(1, close - 1) : text.substr(0, text.find_first_of(spaces));
}

}  // namespace

SlurmConf SlurmConf::load(const Environment& env) {
  return read(find_file(env));
}

SlurmConf SlurmConf::beside(const std::string& name) const {
  return path_.empty() ? SlurmConf() : read(dir_name(path_) + "/" + name);
}

SlurmConf SlurmConf::read(const std::string& path) {
  SlurmConf conf;
  if (!exists(path)) return conf;
  conf.path_ = path;
  conf.read_file_at(path);
  return conf;
}

void SlurmConf::read_file_at(const std::string& path) {
  const std::string text =
      ++files_ > most_included_files ? "" : read_file(path, 64 << 20).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    const std::string line = take_line(rest);
    const Words start = split(line.substr(0, PATH_MAX), spaces);
    start.size() > 1 && lower(start[0]) == "include" ? include(start[1], path) : read_setting(line);
  }
}

void SlurmConf::include(std::string name, const std::string& includer) {
  for (size_t at = 0; (at = name.find("%c", at)) != std::string::npos;
       at += get("ClusterName").size()) {
    name.replace(at, 2, lower(get("ClusterName")));
  }
  if (starts_with(name, "/")) return read_file_at(name);
  // Slurm 22.05 looks beside the file that has the line, and 24.11 beside slurm.conf.
  const std::string near = dir_name(includer) + "/" + name;
  read_file_at(exists(near) ? near : dir_name(path_) + "/" + name);
}

// A line has one setting. Whatever follows describes that node or partition.
void SlurmConf::read_setting(std::string_view line) {
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return;
  values_[lower(trim(line.substr(0, equals)))].emplace_back(
      first_value(trim(line.substr(equals + 1))));
}

const Words& SlurmConf::all(std::string_view key) const {
  static const Words none;
  const auto found = values_.find(lower(key));
  return found == values_.end() ? none : found->second;
}

std::string SlurmConf::plugstack_path() const {
  std::string path = get("PlugStackConfig");
  if (starts_with(path, "/")) return path;
  return dir_name(path_) + "/" + (path.empty() ? "plugstack.conf" : path);
}

}  // namespace mpicheck
