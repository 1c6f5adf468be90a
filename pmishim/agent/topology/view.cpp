#include "pmishim/agent/topology/view.hpp"

#include <dlfcn.h>
#include <hwloc.h>

#include <set>

#include "base/process.hpp"
#include "check/program/triage.hpp"
#include "pmishim/agent/container_view.hpp"

namespace mpicheck::agent {
namespace {

constexpr std::string_view hwloc_2 = "/libhwloc.so.15";

std::string agents_hwloc() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&hwloc_topology_init), &library);
  return real_path(library.dli_fname);
}

std::string as_tasks_resolve(const std::string& path) {
  const ContainerView view;
  return real_path(path);
}

// Under cgroup v2 each task has a cpuset of its own, which mostly allows the same.
std::string cpuset_of(const std::string& process) {
  std::string name(trim(read_file(process + "/cpuset").value_or("")));
  const auto cpus = read_file("/sys/fs/cgroup" + name + "/cpuset.cpus.effective");
  return cpus ? *cpus + status_field(process, "Mems_allowed").value_or("") : name;
}

// The user has told hwloc where to look, or Slurm hides other tasks' GPUs from each.
bool is_special(const Environment& env) {
  return !env.select({"HWLOC_XMLFILE=", "HWLOC_SYNTHETIC=", "HWLOC_CPUID_PATH=",
                      "HWLOC_COMPONENTS=", "SLURM_GPU_BIND=", "SLURM_GPUS_PER_TASK=",
                      "SLURM_NTASKS_PER_GPU=", "SLURM_TRES_BIND="})
              .entries()
              .empty() ||
         contains(env.get("SLURM_TRES_PER_TASK"), "gres");
}

// For an hwloc that is built into the MPI, or lies in a container. Builds differ in the plugins
// that ask a GPU's driver, and one before 2.4 does not know all of a later one's XML.
bool can_stand_in_for(const std::string& library) {
  const bool has_gpu = any(std::array{"/dev/nvidiactl", "/dev/kfd", "/dev/dri/renderD128"},
                           [](const char* device) { return exists(device); });
  const size_t name = library.find(hwloc_2);
  return !has_gpu && HWLOC_API_VERSION >> 16 == 2 &&
         (library.empty() ||
          (name != std::string::npos &&
           parse_version(library.substr(name + hwloc_2.size() - 2)) >= Version{15, 4}));
}

// `library` is the process's own, if it has one.
std::optional<View> view_of(pid_t id, View::Way way, const std::string& library,
                            const Environment& env) {
  const std::string process = "/proc/" + std::to_string(id);
  const auto is_shared = [&](const std::string& own, const std::string& theirs) {
    return file_identity(own) == file_identity(process + theirs);
  };
  const std::string fs_root = env.get("HWLOC_FSROOT");
  if (is_special(env) || !is_shared(own_network, "/ns/net") ||
      !is_shared("/dev/shm", "/root/dev/shm") ||
      !is_shared(fs_root + "/sys", "/root/" + fs_root + "/sys") ||
      cpuset_of(process) != cpuset_of("/proc/self")) {
    return std::nullopt;
  }
  View view{way, library,
            env.select({"HWLOC_", "CUDA_", "HIP_", "ROCR_", "GPU_DEVICE_ORDINAL=", "ZE_", "ZES_",
                        "OCL_", "DISPLAY=", "LD_LIBRARY_PATH="})};
  if (!library.empty() && is_shared("/proc/self/ns/mnt", "/ns/mnt")) return view;
  if (way == View::Way::Variables || !can_stand_in_for(library)) return std::nullopt;
  view.library = agents_hwloc();
  view.variables = env.select({"HWLOC_"});
  view.variables.unset("HWLOC_PLUGINS_PATH");
  return view;
}

}  // namespace

std::optional<View> View::of_task(pid_t task, const Facts& facts, const Offer& offer,
                                  Environment env) {
  const Runtime* runtime = facts.runtime();
  if (!runtime || runtime->family != &mpich_family || offer.for_anything) return std::nullopt;
  const Object* hwloc = facts.image->named("libhwloc.so");
  env.apply(facts.target.edits);
  // With another's PMI library, MPICH does not ask (MPIR_pmi_get_jobattr in mpir_pmi.c of 5.0).
  const bool asks = offer.wire && runtime->clients.front().library.empty() &&
                    parse_version(runtime->version) >= Version{4, 1};
  // Variables would reach the programs that it starts, whose hwloc may be too old for the file.
  if (!asks && (!hwloc || can_start_or_load(*facts.target.elf))) return std::nullopt;
  return view_of(task, asks ? Way::PmiKey : Way::Variables,
                 hwloc ? as_tasks_resolve(hwloc->path) : "", env);
}

std::optional<View> View::of_process(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process);
  const auto maps = read_file(folder + "/maps", 16 << 20);
  if (!maps) return std::nullopt;
  std::set<std::string> libraries;
  for (const std::string& line : split(*maps, "\n")) {
    if (contains(line, "/libhwloc")) libraries.insert(line.substr(line.find('/')));
  }
  if (libraries.size() > 1) return std::nullopt;
  return view_of(process, Way::PmiKey, libraries.empty() ? "" : *libraries.begin(),
                 Environment(read_words(folder + "/environ")));
}

Edits View::edits_for(const std::string& file) const {
  const bool is_made_up = variables.find("HWLOC_FSROOT").value_or("/") != "/";
  Edits edits;
  if (way == Way::Variables) edits.push_back(Edit::set("HWLOC_XMLFILE", file));
  // Or that root would win over the file (hwloc_topology_load in topology.c of 2.9).
  if (way == Way::Variables && variables.has("HWLOC_FSROOT")) {
    edits.push_back(Edit::set("HWLOC_COMPONENTS", "xml"));
  }
  if (way == Way::Variables || is_made_up) {
    edits.push_back(Edit::set_default("HWLOC_THISSYSTEM", is_made_up ? "0" : "1"));
  }
  return edits;
}

}  // namespace mpicheck::agent
