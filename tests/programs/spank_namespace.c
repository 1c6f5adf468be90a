/* Stands in for pyxis, which is not packaged: at task init it moves the task into a mount
 * namespace in which the folder given as its argument is empty. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <sched.h>
#include <slurm/spank.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "report.h"

SPANK_PLUGIN(namespace, 1)

static void write_setting(const char* path, const char* format, unsigned id) {
  FILE* file = fopen(path, "w");
  REQUIRE(file && fprintf(file, format, id) > 0 && fclose(file) == 0);
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
  const unsigned user = getuid();
  const unsigned group = getgid();
  REQUIRE(spank && argc == 1 && prctl(PR_SET_DUMPABLE, 1) == 0);
  REQUIRE(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
  write_setting("/proc/self/setgroups", "deny", 0);
  write_setting("/proc/self/uid_map", "%1$u %1$u 1", user);
  write_setting("/proc/self/gid_map", "%1$u %1$u 1", group);
  return mount("tmpfs", argv[0], "tmpfs", 0, NULL);
}
