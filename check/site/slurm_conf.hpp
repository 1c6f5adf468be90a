// slurm.conf, read from its files as Slurm reads it (src/common/parse_config.c). The controller is
// never called.
#pragma once

#include <map>

#include "base/environment.hpp"

namespace mpicheck {

constexpr size_t most_included_files = 256;  // Ends a loop of includes.

class SlurmConf {
 public:
  static SlurmConf load(const Environment& env);
  // Another file of the same form in the same folder, such as mpi.conf.
  SlurmConf beside(const std::string& name) const;

  const std::string& path() const { return path_; }  // empty if there is none
  // Keys in any case. For most, Slurm takes only the last value.
  const Words& all(std::string_view key) const;
  std::string get(std::string_view key) const { return all(key).empty() ? "" : all(key).back(); }

  std::string plugstack_path() const;

 private:
  static SlurmConf read(const std::string& path);
  void read_file_at(const std::string& path);
  void include(std::string name, const std::string& includer);
  void read_setting(std::string_view line);

  std::string path_;
  std::map<std::string, Words> values_;
  size_t files_ = 0;
};

}  // namespace mpicheck
