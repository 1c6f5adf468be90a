#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

namespace mpicheck {

void close_from(int first) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
  // Linux before 5.9. slurmstepd keeps its descriptors low.
  for (int fd = first; fd < 4096; ++fd) close(fd);
}

void arrange_descriptors(std::initializer_list<int> fds) {
  // Copy them out of the way first: a source may be another's target.
  std::array<int, 16> copies{};
  const int count = static_cast<int>(fds.size());
  int index = 0;
  for (const int fd : fds) {
    copies[index++] = fcntl(fd < 0 ? open("/dev/null", O_RDWR) : fd, F_DUPFD, count);
  }
  for (index = 0; index < count; ++index) dup2(copies[index], index);
  close_from(count);
}

pid_t start_orphan(const std::string& file, const Words& command, const Environment& env,
                   std::initializer_list<int> fds) {
  const auto arguments = null_terminated(command);
  const auto variables = null_terminated(env.entries());
  const char* path = file.c_str();
  char* const* argv = arguments.data();
  char* const* envp = variables.data();
  volatile pid_t orphan = -1;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t middle = vfork();
  if (middle == 0) {
    const pid_t child = vfork();
    if (child == 0) {
      arrange_descriptors(fds);
      execve(path, argv, envp);
    }
    orphan = child;
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (middle > 0) waitpid(middle, nullptr, 0);
  return orphan;
}

std::string failure_in_child(const std::function<void()>& work) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "pipe");
  const Fd reader(ends[0]);
  const Fd writer(ends[1]);
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      write_all(writer.get(), error.what());
    }
    _exit(0);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  std::string text(1024, '\0');
  text.resize(std::max<ssize_t>(read(reader.get(), text.data(), text.size()), 0));
  return text;
}

Words read_words(const std::string& path) {
  const std::string bytes = read_file(path, 8 << 20).value_or("");
  Words words;
  for (size_t at = 0; at < bytes.size();) at += words.emplace_back(bytes.c_str() + at).size() + 1;
  return words;
}

std::optional<std::string> status_field(const std::string& folder, const std::string& name) {
  for (const std::string& line : split(read_file(folder + "/status").value_or(""), "\n")) {
    if (starts_with(line, name + ":")) return std::string(trim(line.substr(name.size() + 1)));
  }
  return std::nullopt;
}

Fd memory_file(std::string_view bytes) {
  Fd file(checked(memfd_create("mpi-check", MFD_CLOEXEC), "memfd_create"));
  write_all(file.get(), bytes);
  return file;
}

Fd open_root() {
  return Fd(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

void change_root(int root) {
  checked(fchdir(root), "fchdir");
  checked(chroot("."), "chroot");
}

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

void lift_soft_limits() {
  for (const auto resource :
       {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

void leave_task() {
  setsid();
  block_all_signals();
  signal(SIGCHLD, SIG_DFL);
  std::array<cpu_set_t, 8> everywhere;
  std::fill_n(reinterpret_cast<char*>(everywhere.data()), sizeof everywhere, '\xff');
  sched_setaffinity(0, sizeof everywhere, everywhere.data());
  lift_soft_limits();
}

void set_thread_stack_size(size_t bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

char process_state(pid_t pid) {
  const std::string line = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? 'X' : line[name_end + 2];
}

pid_t start_process(const Words& command, const Environment& env, std::initializer_list<int> fds,
                    const std::function<void()>& prepare) {
  const std::vector<char*> argv = null_terminated(command);
  const std::vector<char*> envp = null_terminated(env.entries());
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t child = vfork();
  if (child == 0) {
    arrange_descriptors(fds);
    const rlimit no_core{0, 0};
    prepare ? prepare() : void(setrlimit(RLIMIT_CORE, &no_core));
    execve(argv[0], argv.data(), envp.data());
    _exit(126);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  return checked(child, "vfork");
}

Captured capture(const Words& command, const Environment& env, int timeout_ms, int input) {
  constexpr size_t output_limit = 4 << 20;
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  const pid_t child = start_process(command, env, {input, writer.get(), writer.get()});
  writer = Fd();

  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(timeout_ms);
  Captured result;
  bool closed = false;
  while (!closed && result.output.size() < output_limit) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd ready{reader.get(), POLLIN, 0};
    if (left <= 0 || TEMP_FAILURE_RETRY(poll(&ready, 1, static_cast<int>(left))) <= 0) break;
    std::array<char, 16384> block;
    const ssize_t count = read(reader.get(), block.data(), block.size());
    closed = count <= 0;
    if (!closed) result.output.append(block.data(), count);
  }
  if (!closed) kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  result.finished = closed && WIFEXITED(status);
  result.exit_code = WEXITSTATUS(status);
  return result;
}

}  // namespace mpicheck
