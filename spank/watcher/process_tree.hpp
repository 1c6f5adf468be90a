// The processes of the watched tasks, found without reading all of /proc.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace mpicheck::watcher {

class ProcessTree {
 public:
  struct Process {
    size_t task = 0;
    std::string code_size;  // which changes when it loads a library or another program
    bool has_changed = false;
  };

  // Whatever the tasks start has a later ID than `oldest`.
  explicit ProcessTree(pid_t oldest) : searched_(oldest), newest_(oldest) {}

  void add_task(size_t task, pid_t process) { processes_.emplace(process, Process{task}); }

  // Finds new children, drops what has ended, and marks what has changed.
  void update();
  const std::map<pid_t, Process>& processes() const { return processes_; }

 private:
  void consider(pid_t candidate);

  std::map<pid_t, Process> processes_;
  pid_t searched_;
  pid_t newest_;
};

}  // namespace mpicheck::watcher
