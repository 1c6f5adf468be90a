#include "pmishim/agent/spawn/order.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "base/system.hpp"
#include "launch/host_list.hpp"
#include "launch/step.hpp"

namespace mpicheck::agent {
namespace {

using Program = SpawnRequest::Program;

template <typename... Arguments>
[[noreturn]] void refuse(fmt::string_view cause, const Arguments&... arguments) {
  throw std::runtime_error(fmt::vformat(cause, fmt::make_format_args(arguments...)));
}

// The last one counts.
std::string value_of(const Program& program, std::string_view key) {
  const auto found = std::find_if(program.keys.rbegin(), program.keys.rend(),
                                  [&](const Pair& pair) { return pair.key == key; });
  return found == program.keys.rend() ? "" : std::string(trim(found->value));
}

std::string absolute(const std::string& path, const std::string& folder) {
  return starts_with(path, "/") ? path : path.empty() ? folder : folder + "/" + path;
}

// Each as NAME or NAME:COUNT, from the keys "host" and "hosts", or the lines of "hostfile".
Words host_entries(const Program& program, const std::string& folder) {
  const std::string hosts =
      join(split(value_of(program, "host") + "," + value_of(program, "hosts"), ", \t"), ",");
  Words entries = contains(hosts, "[") ? expand_host_list(hosts) : split(hosts, ",");
  const std::string file = value_of(program, "hostfile");
  if (file.empty() || !entries.empty()) return entries;
  const auto text = read_file(absolute(file, folder), 16 << 20);
  if (!text) refuse("its hostfile {} cannot be read", printable(file));
  for (const std::string& line : split(*text, "\r\n")) {
    const Words words = split(line.substr(0, line.find('#')), " \t=");
    if (words.empty()) continue;
    entries.push_back(words.size() > 2 && words[1] == "slots" ? words[0] + ":" + words[2]
                                                              : words[0]);
  }
  if (entries.empty()) refuse("its hostfile {} names no node", printable(file));
  return entries;
}

int node_named(const std::string& host, const Order& order, const std::string& own_node) {
  const auto brief = [](const std::string& name) { return lower(name.substr(0, name.find('.'))); };
  const Words& nodes = order.nodes;
  auto found = std::find(nodes.begin(), nodes.end(), host);
  if (found == nodes.end()) {
    // MPI_Get_processor_name gives the host's name, which need not be the node's.
    std::array<char, 256> own_host{};
    gethostname(own_host.data(), own_host.size() - 1);
    const bool is_own = one_of(brief(host), {"localhost", "127", brief(own_host.data())});
    const std::string wanted = brief(is_own ? own_node : host);
    found = std::find_if(nodes.begin(), nodes.end(),
                         [&](const std::string& node) { return brief(node) == wanted; });
  }
  if (found == nodes.end()) {
    refuse("its host {} is not among the job's nodes, which are {}", printable(host),
           order.room.allocation.node_list);
  }
  return static_cast<int>(found - nodes.begin());
}

std::vector<int> nodes_for(const Program& program, const Order& order,
                           const std::string& own_node) {
  std::vector<int> nodes;
  for (const std::string& entry : host_entries(program, order.heritage.folder)) {
    const size_t colon = entry.find(':');
    const auto count = colon == std::string::npos ? 1 : to_number(entry.substr(colon + 1));
    if (count.value_or(0) < 1) {
      refuse("its host {} needs a count of 1 or more after the colon", printable(entry));
    }
    const int node = node_named(entry.substr(0, colon), order, own_node);
    const bool has_enough = nodes.size() >= static_cast<size_t>(program.count);
    if (!has_enough) nodes.insert(nodes.end(), std::min(*count, most_tasks_per_node), node);
  }
  return nodes;
}

// MPICH's mpiexec tries the key "path" and then PATH, and Open MPI's the working folder too. Both
// take a path with a slash from "wdir". Empty if there is no such program.
std::string find_program(const Program& program, const Heritage& heritage,
                         const std::string& wdir) {
  const std::string& name = program.command[0];
  if (starts_with(name, "/")) {
    return access(name.c_str(), X_OK) == 0 && !exists(name + "/.") ? name : "";
  }
  Words folders = split(value_of(program, "path"), ":;");
  if (!contains(name, "/")) extend(folders, split(heritage.env.get("PATH"), ":"));
  for (std::string& folder : folders) folder = absolute(folder, heritage.folder);
  extend(folders, {wdir, heritage.folder});
  const std::string relative = starts_with(name, "./") ? name.substr(2) : name;
  for (std::string& path : folders) {
    path.append("/").append(relative);
    if (access(path.c_str(), X_OK) == 0 && !exists(path + "/.")) return path;
  }
  return "";
}

// What only the named nodes have, as in /tmp, is left for them to find.
Birth::Program look_up(const Program& program, const Heritage& heritage, bool goes_elsewhere) {
  const std::string wdir = absolute(value_of(program, "wdir"), heritage.folder);
  if (!goes_elsewhere && access((wdir + "/.").c_str(), X_OK) != 0) {
    refuse("its wdir {} is no folder that can be entered", printable(wdir));
  }
  Birth::Program found{program.command, program.count, wdir, heritage.past_srun()};
  if (const std::string path = find_program(program, heritage, wdir); !path.empty()) {
    found.command[0] = path;
  } else if (!goes_elsewhere) {
    refuse("there is no executable file {}", printable(program.command[0]));
  }
  // Open MPI 4 hands on its whole environment, with the variables that lead to this node's agent.
  for (const std::string& entry : program.variables) {
    if (contains(entry, "=") && !has(heritage.env.entries(), entry)) {
      found.variables.push_back(entry);
    }
  }
  return found;
}

}  // namespace

Order Order::from(const SpawnRequest& request, Heritage heritage, const Allocation& allocation,
                  const std::string& own_node) {
  Order order{std::move(heritage), expand_host_list(allocation.node_list), {allocation}};
  if (order.nodes.empty() || order.nodes.size() != allocation.cpus.size()) {
    refuse("SLURM_JOB_NODELIST and SLURM_JOB_CPUS_PER_NODE do not describe the job");
  }
  for (const Program& program : request.programs) {
    if (program.command.empty() || program.command[0].empty()) refuse("it names no program");
    if (program.count < 0) refuse("it asks for {} tasks", program.count);
    if (program.count == 0) continue;
    const std::vector<int> nodes = nodes_for(program, order, own_node);
    const bool goes_elsewhere =
        !nodes.empty() && !any(nodes, [&](int node) { return order.nodes[node] == own_node; });
    order.programs.push_back(look_up(program, order.heritage, goes_elsewhere));
    order.room.demands.push_back({program.count, nodes});
  }
  if (order.programs.empty()) refuse("it asks for no tasks");
  return order;
}

}  // namespace mpicheck::agent
