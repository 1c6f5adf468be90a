/* Prints what a process inherits, and exits with 7. It cannot start or load anything. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

int main(int argc, char** argv) {
  for (int index = 0; index < argc; ++index) printf("argument %s\n", argv[index]);
  for (char** entry = environ; *entry; ++entry) printf("variable %s\n", *entry);
  for (int fd = 0; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d\n", fd < 3 ? fd : 3);
  }
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    printf("limit %d %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
  }
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    printf("signal %d %d %d\n", number, sigismember(&blocked, number),
           action.sa_handler == SIG_IGN);
  }
  printf("children %d\n", waitpid(-1, NULL, WNOHANG));
  printf("parent %d\n", getpgid(getppid()) == getpgid(0));
  return 7;
}
