#include "spank/launcher/task.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/record.hpp"
#include "base/search_path.hpp"
#include "base/system.hpp"
#include "launch/installation.hpp"
#include "launch/preload.hpp"

namespace mpicheck::launcher {
namespace {

// srun cannot give each task a folder and variables of its own, and takes ":" for its own syntax.
void become_child(Task& task) {
  const Fd file(task.ticket.birth_fd);
  const Birth& birth =
      task.birth.emplace(decode<Birth>(read_file(descriptor_path(file.get())).value_or("")));
  const Birth::Program& program = birth.programs.at(task.ticket.app);
  task.command = program.command;
  for (const std::string& entry : program.variables) task.env.put(entry);
  // Any srun or sbatch of the child's would take the spawn's placement for its own.
  for (const char* name : {"SLURM_DISTRIBUTION", "SLURM_ARBITRARY_NODELIST"}) task.env.unset(name);
  const std::string place =
      printable(program.folder) + " on node " + task.env.get("SLURMD_NODENAME");
  checked(chdir(program.folder.c_str()), ("entering " + place).c_str());
  task.env.set("PWD", program.folder);
}

}  // namespace

Task Task::recover(int argc, char** argv) {
  Task task;
  task.env = Environment::current();
  task.ticket = Ticket::from(task.env);
  fcntl(task.ticket.host_root_fd, F_SETFD, FD_CLOEXEC);
  if (task.ticket.installation.empty()) {
    task.ticket.installation = Installation::beside("/proc/self/exe").folder;
  }
  if (task.ticket.argv0_replaced) task.command.push_back(task.env.get(handoff::program));
  if (argc > 1) task.command.insert(task.command.end(), argv + 1, argv + argc);
  task.error_prefix = task.env.find(handoff::error_prefix).value_or("slurmstepd: error: ");
  restore_preload(task.env);
  for (const char* name : handoff::all) task.env.unset(name);
  if (task.ticket.is_spawned()) become_child(task);
  return task;
}

void Task::exec() const {
  Words words = command;
  words[0] = resolve_like_slurm(words[0], env);
  execve(words[0].c_str(), null_terminated(words).data(), null_terminated(env.entries()).data());

  const int error = errno;
  std::string subject = words[0];
  const std::string start = read_file(words[0], 255).value_or("");
  if (error == ENOENT && starts_with(start, "#!")) {
    subject = "bad interpreter(" + start.substr(2, start.find('\n') - 2) + ")";
  }
  write_all(STDERR_FILENO, error_prefix + "execve(): " + subject + ": " + strerror(error) + "\n");
  _exit(error);
}

}  // namespace mpicheck::launcher
