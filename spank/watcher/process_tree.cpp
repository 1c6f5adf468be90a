#include "spank/watcher/process_tree.hpp"

#include <csignal>

#include "base/system.hpp"

namespace mpicheck::watcher {
namespace {

constexpr size_t most_processes = 64;
constexpr pid_t most_probes = 256;  // Listing /proc is cheaper than more.

std::string status_of(pid_t process) {
  return read_file("/proc/" + std::to_string(process) + "/status", 2048).value_or("");
}

std::string_view field(std::string_view status, std::string_view label) {
  const size_t at = status.find(label);
  if (at == std::string_view::npos) return "";
  status.remove_prefix(at + label.size());
  return trim(status.substr(0, status.find('\n')));
}

// Not every kernel has /proc/PID/task/TID/children, but all tell the last ID that they gave out.
pid_t newest_process() {
  const Words load = split(read_file("/proc/loadavg", 128).value_or(""), " \n");
  return load.empty() ? 0 : to_number(load.back()).value_or(0);
}

}  // namespace

void ProcessTree::consider(pid_t candidate) {
  if (processes_.size() >= most_processes || processes_.count(candidate) > 0) return;
  const std::string status = status_of(candidate);
  const auto parent = processes_.find(to_number(field(status, "\nPPid:")).value_or(0));
  const bool is_thread = to_number(field(status, "\nTgid:")) != candidate;
  if (parent != processes_.end() && !is_thread) add_task(parent->second.task, candidate);
}

void ProcessTree::update() {
  // An ID is given out before /proc shows it, so each is tried in two rounds.
  const pid_t first = std::exchange(searched_, newest_);
  newest_ = newest_process();
  if (newest_ >= first && newest_ - first <= most_probes) {
    for (pid_t candidate = first + 1; candidate <= newest_; ++candidate) consider(candidate);
  } else {
    // In the order of their birth, which wraps around, so that parents come first.
    std::map<uint32_t, pid_t> born;
    for (const std::string& entry : list_folder("/proc")) {
      if (const auto id = to_number(entry)) born[static_cast<uint32_t>(*id - first)] = *id;
    }
    for (const auto& [age, candidate] : born) {
      if (age <= static_cast<uint32_t>(newest_ - first)) consider(candidate);
    }
  }
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    const std::string status = status_of(entry->first);
    const std::string size =
        std::string(field(status, "\nVmExe:")).append(field(status, "\nVmLib:"));
    entry->second.has_changed = std::exchange(entry->second.code_size, size) != size;
    // One that execs from another thread, as Go does, has no size for a moment.
    const bool is_gone = size.empty() && kill(entry->first, 0) != 0;
    entry = is_gone ? processes_.erase(entry) : std::next(entry);
  }
}

}  // namespace mpicheck::watcher
