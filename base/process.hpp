#pragma once

#include <sys/types.h>

#include <functional>

#include "base/environment.hpp"
#include "base/system.hpp"

namespace mpicheck {

// Closes every descriptor from `first` up. Safe between vfork and exec.
void close_from(int first);

// Makes `fds` descriptors 0, 1, 2... and closes the others. A negative one becomes /dev/null.
// Safe between vfork and exec.
void arrange_descriptors(std::initializer_list<int> fds);

// Starts a child with these descriptors, as `arrange_descriptors` takes them. It exits with 126 if
// the command cannot be run. It dumps no core, unless there is a `prepare` to set its limits, which
// must be safe between vfork and exec.
pid_t start_process(const Words& command, const Environment& env, std::initializer_list<int> fds,
                    const std::function<void()>& prepare = nullptr);

// The words of a file such as /proc/PID/cmdline, each of which ends with a zero byte.
Words read_words(const std::string& path);

// One value from the file "status" in a process's folder of /proc.
std::optional<std::string> status_field(const std::string& folder, const std::string& name);

// As start_process, for a process that must be nobody's child in a step: slurmstepd sleeps 100 ms
// whenever it reaps a process while tasks remain, and the program must not find a child that it did
// not start. Negative if there is no room for another process.
pid_t start_orphan(const std::string& file, const Words& command, const Environment& env,
                   std::initializer_list<int> fds);

// Calls `work` in a forked child. Returns the text of what it threw; empty if nothing.
std::string failure_in_child(const std::function<void()>& work);

constexpr const char* own_network = "/proc/self/ns/net";

// A root held open can be entered from any mount namespace, given CAP_SYS_CHROOT.
Fd open_root();
void change_root(int root);

// For our own helper processes, which inherit a job's limits and get the signals meant for it.
void block_all_signals();
void lift_soft_limits();
// Both, for one that a task has started. It leaves that task's CPUs and process group too.
void leave_task();

// Threads get stacks of this size, whatever `ulimit -s` says.
void set_thread_stack_size(size_t bytes);

// The state letter of /proc/PID/stat; 'X' if the process is gone.
char process_state(pid_t pid);

// A file that holds these bytes, for a child to open by its descriptor_path.
Fd memory_file(std::string_view bytes);

struct Captured {
  std::string output;     // stdout and stderr
  bool finished = false;  // it ran and exited, rather than crashing, timing out or flooding
  int exit_code = -1;
};

// `input` is the descriptor for its standard input; by default that is /dev/null.
Captured capture(const Words& command, const Environment& env, int timeout_ms, int input = -1);

}  // namespace mpicheck
