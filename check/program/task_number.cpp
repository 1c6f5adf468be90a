#include "check/program/task_number.hpp"

#include <array>
#include <cctype>

namespace mpicheck {
namespace {

constexpr std::array<std::string_view, 3> in_step = {"SLURM_PROCID", "SLURM_NODEID", "SLURM_GTIDS"};
constexpr std::string_view on_node = "SLURM_LOCALID";

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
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
    return one_of(
        part, {"gpu", "gpus", "cpu", "cpus", "core", "cores", "numa", "nic", "hca", "device",
               "devices", "setdevice", "affinity", "setaffinity", "places", "bind", "pin", "mps"});
  };
  return !is_task_number(name) && (any(split(text, "_"), binds) || ends_with(text, "local_rank"));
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

std::string task_number_in(std::string_view bytes) {
  if (!contains(bytes, "SLURM_")) return "";
  for (const std::string_view name : in_step) {
    if (contains(bytes, name)) return std::string(name);
  }
  const bool binds = any(std::array{"VISIBLE_DEVICES", "ffinity", "numactl", "taskset"},
                         [&](const char* word) { return contains(bytes, word); });
  return contains(bytes, on_node) && !binds ? std::string(on_node) : "";
}

bool shares_out_work(std::string_view command) {
  return one_of(base_name(command), {"flock", "lockfile", "parallel", "sem", "xargs"});
}

}  // namespace mpicheck
