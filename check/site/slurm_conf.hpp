// slurm.conf and plugstack.conf, read from their files. The controller is never called.
#pragma once

#include <map>

#include "base/environment.hpp"

namespace mpicheck {

class SlurmConf {
 public:
  static SlurmConf load(const Environment& env);
  // Another file of the same form in the same folder, such as mpi.conf.
  SlurmConf beside(const std::string& name) const;

  const std::string& path() const { return path_; }  // empty if there is none
  // Keys in any case. Prolog and Epilog may be given several times.
  const Words& all(std::string_view key) const;
  std::string get(std::string_view key) const { return all(key).empty() ? "" : all(key).back(); }

  // The words of each plugin line.
  std::vector<Words> plugstack() const;
  std::string plugstack_path() const;

 private:
  static SlurmConf read(const std::string& path);

  std::string path_;
  std::map<std::string, Words> values_;
};

// The lines of one of Slurm's configuration files, with comments dropped and includes followed.
Words configuration_lines(const std::string& path);

}  // namespace mpicheck
