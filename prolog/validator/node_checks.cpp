#include "prolog/validator/node_checks.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/process.hpp"
#include "check/findings/findings.hpp"
#include "check/site/plugstack.hpp"
#include "check/site/slurm_files.hpp"
#include "launch/site_options.hpp"

namespace mpicheck::validator {
namespace {

struct Report {
  Findings findings;
  Severity of_lesser_fault;  // one that is not certain to break launches on this node

  void add(Finding finding, bool breaks_launches) {
    if (!breaks_launches) finding.severity = std::min(finding.severity, of_lesser_fault);
    findings.push_back(std::move(finding));
  }
};

std::string find_in(const Words& folders, const std::string& name) {
  for (std::string path : folders) {
    if (!starts_with(name, "/") && exists(path.append("/").append(name))) return path;
  }
  return name;
}

// Slurm goes on without an optional plugin, and ours without its other parts.
void check_plugin_file(const PluginLine& line, const Words& folders, Report& out) {
  const std::string path = find_in(folders, line.plugin());
  const auto plugin = ElfFile::open(path);
  const Installation installation = Installation::beside(path);
  const std::string built_for = release_of(*plugin);
  const std::string slurm = installed_release(folders);
  if (!plugin->good()) {
    out.add({Kind::PluginUnloadable,
             Severity::Error,
             "the plugin " + path + " " + plugin->problem(),
             {path},
             "Install it, or correct the path in plugstack.conf."},
            line.is_required());
  } else if (!slurm.empty() && built_for != slurm) {
    out.add(
        {Kind::PluginRelease,
         Severity::Error,
         fmt::format("the plugin was built for Slurm {}, but this node has {}", built_for, slurm),
         {path},
         "Rebuild the plugin against this Slurm."},
        line.is_required());
  } else if (access(installation.launcher().c_str(), X_OK) != 0 ||
             access(installation.agent().c_str(), X_OK) != 0 ||
             access(installation.hub().c_str(), X_OK) != 0) {
    out.add({Kind::PluginUnloadable,
             Severity::Error,
             "one of mpi-check's helper programs is missing from the plugin's folder",
             {installation.folder},
             "In plugstack.conf, name the installed plugin or a link to it, not a copy."},
            false);
  }
}

Words mistakes_in(const SiteOptions& site, const SlurmConf& conf) {
  Words mistakes = site.errors;
  for (const std::string& name : site.scope.partitions.value_or(Words())) {
    if (!any(conf.all("PartitionName"),
             [&](const std::string& known) { return lower(known) == name; })) {
      mistakes.push_back("partitions= names \"" + name + "\", which slurm.conf does not have");
    }
  }
  return mistakes;
}

// This command is static, and so cannot ask the site's directory itself.
Words unknown_users(const SiteOptions& site) {
  const auto is_unknown = [](const std::string& name) {
    const Captured answer = capture({"/usr/bin/getent", "passwd", "--", name}, {}, 5000);
    return answer.finished && answer.exit_code == 2;
  };
  Words mistakes;
  for (const std::string& name : site.users_as_typed) {
    if (is_unknown(name) && is_unknown(lower(name))) {
      mistakes.push_back("users= names \"" + printable(name) + "\", whom this node does not know");
    }
  }
  return mistakes;
}

// False if the plugin is not enabled.
bool check_plugin(const SlurmConf& conf, const Words& folders, Purpose purpose, Report& out) {
  const std::vector<PluginLine> lines = our_plugstack_lines(conf.plugstack_path());
  size_t read = 0;
  for (const PluginLine& line : lines) {
    Words problems = {line.obstacle};
    if (line.obstacle.empty()) {
      check_plugin_file(line, folders, out);
      const SiteOptions site = SiteOptions::parse(line.arguments());
      problems = mistakes_in(site, conf);
      if (purpose != Purpose::Draining) extend(problems, unknown_users(site));
      if (++read > 1) problems.emplace_back("the plugin is listed twice");
    }
    for (const std::string& problem : problems) {
      out.add({Kind::PlugstackLine,
               Severity::Error,
               problem,
               {line.file + ": " + join(line.words, " ")},
               "Correct the line."},
              false);
    }
  }
  if (lines.empty()) {
    out.findings.push_back({Kind::PluginNotEnabled,
                            Severity::Info,
                            "the plugin is not in plugstack.conf",
                            {conf.plugstack_path()},
                            "`srun mpi-check run PROGRAM` works without it."});
  }
  return !lines.empty();
}

// Why the loader would not load a library; empty if it would.
Words obstacles(const Image& image) {
  if (!image.program().elf->good()) {
    return {image.program().name + " " + image.program().elf->problem()};
  }
  Words reasons = image.listing().errors;
  for (const std::string& name : image.listing().missing()) reasons.push_back(name + " is missing");
  return reasons;
}

// The libpmix that Slurm's plugin opens. The folder, if configure found one, is a string of its
// own.
std::string libpmix_of(const ElfFile& plugin) {
  const Words strings = split(plugin.literals(), std::string_view("\0", 1));
  const auto name = std::find_if(strings.begin(), strings.end(), [](const std::string& text) {
    return starts_with(text, "libpmix.so");
  });
  const auto folder = std::find_if(strings.begin(), strings.end(), [](const std::string& text) {
    return starts_with(text, "/") && contains(text, "/lib") && !ends_with(text, ".c");
  });
  if (name == strings.end()) return "";
  return folder == strings.end() ? *name : *folder + "/" + *name;
}

// slurmd may find its plugins' libraries by this variable, and does not hand it to a Prolog.
Environment library_path_of_ancestors() {
  for (std::string process = "self"; process != "0";) {
    const std::string folder = "/proc/" + process;
    Environment found = Environment(read_words(folder + "/environ")).select({"LD_LIBRARY_PATH="});
    if (!found.entries().empty()) return found;
    process = status_field(folder, "PPid").value_or("0");
  }
  return {};
}

// `srun --mpi=list` only lists file names.
void check_mpi_plugins(const SlurmConf& conf, const Words& folders, Report& out) {
  const auto shell = ElfFile::open("/bin/sh");
  const Environment env = library_path_of_ancestors();
  const auto load = [&](const std::string& path) {
    return Image(path, "/bin/sh", shell, env, Occasion::Inspection, path);
  };
  const Words types = installed_mpi_types(folders);
  const std::string chosen = conf.get("MpiDefault");
  const std::string chosen_file = real_path(find_in(folders, "mpi_" + chosen + ".so"));
  Words seen;
  for (const std::string& type : types) {
    const std::string path = real_path(find_in(folders, "mpi_" + type + ".so"));
    if (type == "none" || has(seen, path)) continue;
    seen.push_back(path);
    const Image plugin = load(path);
    Words reasons = obstacles(plugin);
    const std::string libpmix = libpmix_of(*plugin.program().elf);
    if (reasons.empty() && !libpmix.empty()) {
      const std::string found = plugin.find_library(libpmix, plugin.program());
      reasons = found.empty() ? Words{libpmix + " is missing"} : obstacles(load(found));
    }
    if (reasons.empty()) continue;
    reasons.insert(reasons.begin(), path);
    out.add({Kind::MpiPlugin, Severity::Error,
             fmt::format("Slurm lists --mpi={}, but cannot load it", type), reasons,
             ends_with(reasons.back(), "libpmix.so is missing")
                 ? "Install libpmix-dev or pmix-devel, which provide the file libpmix.so that "
                   "Slurm opens."
                 : "Install the missing library, or remove the plugin."},
            path == chosen_file);
  }
  if (!chosen.empty() && !types.empty() && !has(types, chosen) && chosen != "openmpi") {
    out.findings.push_back({Kind::MpiPlugin,
                            Severity::Error,
                            "MpiDefault=" + chosen + " is not installed",
                            {"installed: " + join(types, ", ")},
                            "Install it, or choose another."});
  }
}

// Prolog and Epilog take wildcards, and from Slurm 24.05 on several lines.
Words scripts_in(const SlurmConf& conf, std::string_view key, const std::string& release) {
  const bool is_roots = one_of(key, {"Prolog", "Epilog"});
  Words values = conf.all(key);
  const bool last_wins = !is_roots || parse_version(release) < Version{24, 5};
  if (last_wins && !values.empty()) values.erase(values.begin(), values.end() - 1);
  Words paths;
  for (const std::string& value : values) {
    if (!starts_with(value, "/")) continue;
    is_roots ? extend(paths, matching_files(value)) : paths.push_back(value);
  }
  return paths;
}

void check_scripts(const SlurmConf& conf, const std::string& release, Report& out) {
  for (const std::string_view key :
       {"Prolog", "Epilog", "TaskProlog", "TaskEpilog", "SrunProlog", "SrunEpilog"}) {
    for (const std::string& path : scripts_in(conf, key, release)) {
      // All but the first two run as the job's user, or as its group at best.
      const mode_t wanted = one_of(key, {"Prolog", "Epilog"}) ? S_IXUSR : S_IXGRP | S_IXOTH;
      struct stat status {};
      const bool found = stat(path.c_str(), &status) == 0;
      if ((found && S_ISREG(status.st_mode) && (status.st_mode & wanted) != 0) ||
          (!found && errno == EACCES)) {
        continue;
      }
      // srun's scripts need to be only where srun runs.
      out.add(
          {Kind::PrologScript,
           starts_with(key, "Srun") ? Severity::Warning : Severity::Error,
           fmt::format("the {} {} {}", key, path, found ? "is not executable" : "does not exist"),
           {conf.path()},
           "Install it with mode 755, or remove the setting."},
          key == "TaskProlog");
    }
  }
}

void check_shm(const NodeFacts& node, Findings& out) {
  struct stat status {};
  struct statvfs mount {};
  if (stat("/dev/shm", &status) != 0 || (status.st_mode & S_IRWXO) != S_IRWXO ||
      statvfs("/dev/shm", &mount) != 0 || (mount.f_flag & ST_RDONLY) != 0) {
    out.push_back({Kind::ShmUnusable,
                   Severity::Error,
                   "users cannot write to /dev/shm",
                   {fmt::format("mode {:o}", status.st_mode & 07777)},
                   "Mount a tmpfs there, writable and with mode 1777."});
  }
  findings::shm_space(node, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), out);
}

void check_topology(const Environment& env, const Installation& installation, Report& out) {
  const Captured run = capture({installation.agent(), "topology"}, env.select({"HWLOC_"}), 4000);
  const Words lines = split(run.output, "\n");
  const Words counts = split(lines.empty() ? "" : lines.back(), " ");
  const bool loaded = run.finished && run.exit_code == 0 && counts.size() == 3;
  if (loaded && lines.size() == 1 && !has(counts, "0")) return;
  // A slow answer may only mean that a job is loading the node.
  out.add(
      {Kind::Topology, !loaded && run.finished ? Severity::Error : Severity::Warning,
       loaded
           ? "hwloc finds this node's topology incomplete or inconsistent"
           : "mpi-check's helper process cannot start, or hwloc cannot read this node's topology",
       lines.empty() ? Words{installation.agent()} : lines,
       "Run lstopo, and check HWLOC_XMLFILE, /sys and the firmware's tables."},
      false);
}

}  // namespace

Findings check_node(const Environment& env, const Installation& installation, Purpose purpose) {
  Report report{{}, purpose == Purpose::Draining ? Severity::Warning : Severity::Error};
  Findings& out = report.findings;
  const SlurmConf conf = SlurmConf::load(env);
  const Words folders = find_plugin_folders(conf, env);
  bool enabled = false;
  if (conf.path().empty()) {
    out.push_back({Kind::NoSlurmConf,
                   Severity::Warning,
                   "no slurm.conf was found",
                   {"SLURM_CONF=" + env.get("SLURM_CONF")},
                   "Set SLURM_CONF to its path."});
  } else {
    enabled = check_plugin(conf, folders, purpose, report);
    check_scripts(conf, installed_release(folders), report);
  }
  check_mpi_plugins(conf, folders, report);
  if (!enabled && find_slurm_libpmi(env).empty()) {
    out.push_back({Kind::NoLibpmi,
                   Severity::Warning,
                   "Slurm's libpmi is not installed, so `mpi-check run` cannot connect processes "
                   "on several nodes",
                   {"libpmi.so.0"},
                   "Enable the plugin, or install libpmi0, slurm-smd-libpmi0 or slurm-libpmi."});
  }
  const NodeFacts node = NodeFacts::measure();
  check_shm(node, out);
  findings::locked_memory(node, out);
  check_topology(env, installation, report);
  return out;
}

}  // namespace mpicheck::validator
