// What one process has loaded, read from /proc.
#pragma once

#include <sys/types.h>

#include <map>

#include "base/system.hpp"
#include "check/program/image.hpp"

namespace mpicheck::watcher {

class Sighter {
 public:
  // The process's image, if it has an MPI or a PMI library, whole, and is going to run.
  std::optional<Image> look_at(pid_t process);

 private:
  const Object& open(const std::string& identity, const std::string& path, const std::string& root);
  std::string root_of(const std::string& folder);

  std::map<std::string, Object> files_;  // by device and inode
  std::map<std::string, Fd> roots_;      // of containers, by mount namespace and folder
};

}  // namespace mpicheck::watcher
