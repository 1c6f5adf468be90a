#include "check/site/slurm_conf.hpp"

#include "base/search_path.hpp"
#include "base/system.hpp"

namespace mpicheck {
namespace {

constexpr size_t most_files = 256;  // Ends a loop of includes.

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

void read_lines(const std::string& path, Words& lines, size_t& files) {
  if (++files > most_files) return;
  std::string pending;
  for (const std::string& raw : split(read_file(path, 64 << 20).value_or(""), "\n")) {
    pending += trim(std::string_view(raw).substr(0, raw.find('#')));
    if (ends_with(pending, "\\")) {
      pending.back() = ' ';
      continue;
    }
    const Words words = split(pending, " \t");
    if (words.size() == 2 && lower(words[0]) == "include") {
      const std::string base = starts_with(words[1], "/") ? "" : dir_name(path) + "/";
      for (const std::string& file : matching_files(base + words[1])) {
        read_lines(file, lines, files);
      }
    } else if (!words.empty()) {
      lines.push_back(pending);
    }
    pending.clear();
  }
}

}  // namespace

Words configuration_lines(const std::string& path) {
  Words lines;
  size_t files = 0;
  read_lines(path, lines, files);
  return lines;
}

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
  for (const std::string& line : configuration_lines(path)) {
    const Words words = split(line, "= \t\"");
    if (words.size() < 2 || one_of(lower(words[0]), {"nodename", "partitionname"})) continue;
    for (size_t index = 0; index + 1 < words.size(); index += 2) {
      conf.values_[lower(words[index])].push_back(words[index + 1]);
    }
  }
  return conf;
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

std::vector<Words> SlurmConf::plugstack() const {
  std::vector<Words> plugins;
  for (const std::string& line : configuration_lines(plugstack_path())) {
    plugins.push_back(split(line, " \t"));
  }
  return plugins;
}

}  // namespace mpicheck
