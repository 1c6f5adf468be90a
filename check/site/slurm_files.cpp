#include "check/site/slurm_files.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/search_path.hpp"
#include "check/families/evidence.hpp"

namespace mpicheck {
namespace {

// The Slurm on the user's PATH first, then the one that this build was made for.
Words slurm_prefixes(const Environment& env) {
  Words prefixes = {MPI_CHECK_SLURM_PREFIX, "/usr"};
  // A prolog has no PATH, and the shell's default would find the system's Slurm beside the site's.
  const std::string srun = env.has("PATH") ? resolve_like_shell("srun", env) : "";
  if (!srun.empty()) prefixes.insert(prefixes.begin(), dir_name(dir_name(real_path(srun))));
  return prefixes;
}

Words library_folders(const Environment& env) {
  Words folders;
  for (const std::string& prefix : slurm_prefixes(env)) {
    extend(folders,
           {prefix + "/lib/" MPI_CHECK_LIBRARY_ARCHITECTURE, prefix + "/lib64", prefix + "/lib",
            prefix + "/lib64/slurm", prefix + "/lib64/slurmpmi"});  // The last is Cray's.
  }
  extend(folders, split(env.get("LD_LIBRARY_PATH"), ":"));
  return folders;
}

}  // namespace

std::string find_slurm_libpmi(const Environment& env) {
  const std::string ours = installed_release(find_plugin_folders(SlurmConf::load(env), env));
  for (std::string& path : library_folders(env)) {
    const auto library = ElfFile::open(path.append("/libpmi.so.0"));
    if (!library->good() || route_of_library(*library) != Route::Srun) continue;
    // The system's may lie beside a site's own Slurm, and wait for ever on an srun that is too new.
    // Its run path leads to its plugins.
    const std::string theirs = installed_release(split(library->search_path(), ":"));
    if (ours.empty() || theirs.empty() || theirs == ours) return path;
  }
  return "";
}

std::string find_slurm_command(const std::string& name, const Environment& env) {
  for (std::string& path : slurm_prefixes(env)) {
    if (exists(path.append("/bin/").append(name))) return path;
  }
  return "";
}

Words find_plugin_folders(const SlurmConf& conf, const Environment& env) {
  if (!conf.get("PluginDir").empty()) return split(conf.get("PluginDir"), ":");
  for (const std::string& folder : library_folders(env)) {
    for (const char* name : {"/slurm-wlm", "/slurm"}) {
      if (exists(folder + name + "/libslurmfull.so")) return {folder + name};
    }
  }
  return {};
}

std::string release_of(const ElfFile& plugin) {
  const std::string_view bytes = plugin.variable("plugin_version");
  uint32_t number = 0;
  if (bytes.size() != sizeof number) return "";
  std::memcpy(&number, bytes.data(), sizeof number);
  return fmt::format("{}.{:02}", number >> 16 & 0xff, number >> 8 & 0xff);
}

std::string installed_release(const Words& plugin_folders) {
  for (const std::string& folder : plugin_folders) {
    const auto plugin = ElfFile::open(folder + "/auth_munge.so");
    if (plugin->good()) return release_of(*plugin);
  }
  return "";
}

}  // namespace mpicheck
