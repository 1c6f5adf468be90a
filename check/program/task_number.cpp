#include "check/program/task_number.hpp"

#include <array>
#include <cctype>

namespace mpicheck {
namespace {

constexpr std::array<std::string_view, 3> in_step = {"SLURM_PROCID", "SLURM_NODEID", "SLURM_GTIDS"};
constexpr std::string_view on_node = "SLURM_LOCALID";

std::string uses(std::string_view what) {
  return "uses " + std::string(what);
}

}  // namespace

bool is_task_number(std::string_view name) {
  return has(in_step, name) ||
         one_of(name, {on_node, "SLURM_TASK_PID", "SLURMD_NODENAME", "PMI_RANK", "PMI_ID",
                       "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                       "MPI_LOCALRANKID", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK"});
}

bool is_about_binding(std::string_view name) {
  const std::string text = lower(name);
  const auto binds = [](const std::string& part) {
    return one_of(part, {"gpu",      "gpus",        "cpu",    "cpus",   "core",    "cores",
                         "numa",     "nic",         "hca",    "device", "devices", "setdevice",
                         "affinity", "setaffinity", "places", "bind",   "pin",     "mps",
                         "cuda",     "btl",         "ucx",    "ofi",    "numactl", "taskset"});
  };
  return any(split(text, "_-"), binds) || ends_with(text, "local_rank");
}

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::vector<std::string_view> names_in(std::string_view text) {
  std::vector<std::string_view> names;
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && is_name_letter(text[end])) ++end;
    if (end > start) names.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

std::string sign_in_tool(std::string_view literals) {
  if (!contains(literals, "SLURM_")) return "";
  for (const std::string_view name : in_step) {
    if (contains(literals, name)) return uses(name);
  }
  const bool binds = contains(literals, "VISIBLE_DEVICES") || contains(literals, "ffinity");
  return contains(literals, on_node) && !binds ? uses(on_node) : "";
}

std::string task_number_in_script(std::string_view text) {
  for (const std::string& line : split(text, "\n;")) {
    const auto names = names_in(starts_with(trim(line), "#") ? std::string_view() : line);
    const auto number = std::find_if(names.begin(), names.end(), is_task_number);
    const auto binds = [](auto name) { return !is_task_number(name) && is_about_binding(name); };
    if (number != names.end() && !any(names, binds)) return uses(*number);
  }
  return "";
}

std::string sign_in_script(std::string_view text) {
  const auto names = names_in(text);
  const auto function = std::find_if(names.begin(), names.end(), sets_task_apart);
  if (function != names.end()) return uses(*function);
  return contains(text, "$$") ? uses("$$") : task_number_in_script(text);
}

bool sets_task_apart(std::string_view function) {
  return ends_with(function, "PoolExecutor") ||
         one_of(function, {"flock",  "lockf",  "O_EXCL", "rename",   "mkdir",
                           "chdir",  "cwd",    "setwd",  "tempdir",  "tempfile",
                           "rand",   "random", "uuid",   "hostname", "gethostname",
                           "getpid", "fork",   "Thread", "Pool",     "multiprocessing"});
}

bool shares_out_work(std::string_view command) {
  return one_of(base_name(command), {"flock", "lockfile", "parallel", "sem", "xargs"});
}

}  // namespace mpicheck
