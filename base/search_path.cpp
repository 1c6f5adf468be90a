#include "base/search_path.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/system.hpp"

namespace mpicheck {
namespace {

std::string search(const std::string& name, const std::string& path, int access_mode) {
  for (std::string& candidate : split(path, ":")) {
    candidate.append("/").append(name);
    struct stat status {};
    if (stat(candidate.c_str(), &status) == 0 && !S_ISDIR(status.st_mode) &&
        access(candidate.c_str(), access_mode) == 0) {
      return candidate;
    }
  }
  return "";
}

}  // namespace

std::string resolve_like_slurm(const std::string& name, const Environment& env) {
  std::string path = name;
  if (starts_with(name, ".")) {
    path = real_path(".") + "/" + name;
  } else if (!starts_with(name, "/")) {
    const std::string found = search(name, env.get("PATH"), F_OK);
    if (!found.empty()) path = found;
  }
  if (ends_with(path, "/")) {  // --bcast to a folder
    path += "slurm_bcast_" + env.get("SLURM_JOB_ID") + "." + env.get("SLURM_STEP_ID") + "_" +
            env.get("SLURMD_NODENAME");
  }
  return path;
}

std::string resolve_like_shell(const std::string& name, const Environment& env) {
  if (contains(name, "/")) return name;
  return search(name, env.find("PATH").value_or("/bin:/usr/bin"), X_OK);
}

}  // namespace mpicheck
