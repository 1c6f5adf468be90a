/* Stands in for pyxis 0.24 with enroot 4.1 and its hook 50-slurm-pmi.sh, which are not packaged.
 *
 * At task init, the node's first task starts a helper that makes a user and a mount namespace, with
 * the folder of --container-image as their root. Every task then takes the first one's SLURM_ and
 * PMI_ variables from a text of NAME=value lines, and joins the helper's namespaces. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "report.h"

SPANK_PLUGIN(pyxis, 1)

enum { image, mounts, remap_root, unshare_net, option_count };
static char* chosen[option_count];

static struct {
  atomic_uint arrived, joined;
  atomic_int helper;
  char variables[1 << 16];
} * shared;

static int choose(int option, const char* argument, int remote) {
  (void)remote;
  chosen[option] = strdup(argument ? argument : "");
  return 0;
}

struct spank_option spank_options[] = {{"container-image", "FOLDER", "", 1, image, choose},
                                       {"container-mounts", "FROM:TO,...", "", 1, mounts, choose},
                                       {"container-remap-root", NULL, "", 0, remap_root, choose},
                                       {"container-unshare", "net", "", 1, unshare_net, choose},
                                       SPANK_OPTIONS_TABLE_END};

static void map_id(const char* path, unsigned id) {
  FILE* file = fopen(path, "w");
  REQUIRE(file && fprintf(file, "%u %u 1", chosen[remap_root] ? 0 : id, id) > 0 && !fclose(file));
}

static void bind_into_image(const char* from, const char* to) {
  REQUIRE(mount(from, to + 1, NULL, MS_BIND | MS_REC, NULL) == 0);
}

static void make_container(void) {
  const unsigned user = getuid();
  const unsigned group = getgid();
  REQUIRE(prctl(PR_SET_DUMPABLE, 1) == 0);
  REQUIRE(unshare(CLONE_NEWUSER | CLONE_NEWNS | (chosen[unshare_net] ? CLONE_NEWNET : 0)) == 0);
  REQUIRE(write(open("/proc/self/setgroups", O_WRONLY), "deny", 4) == 4);
  map_id("/proc/self/uid_map", user);
  map_id("/proc/self/gid_map", group);
  REQUIRE(mount(chosen[image], chosen[image], NULL, MS_BIND, NULL) == 0 && !chdir(chosen[image]));
  bind_into_image("/proc", "/proc");
  bind_into_image("/sys", "/sys");
  bind_into_image("/dev", "/dev");
  bind_into_image("/etc/hosts", "/etc/hosts");
  REQUIRE(mount("tmpfs", "tmp", "tmpfs", 0, NULL) == 0);
  for (char* to = NULL; (to = strsep(&chosen[mounts], ","));) {
    const char* from = strsep(&to, ":");
    bind_into_image(from, to);
  }
  REQUIRE(syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0);
}

static int starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static void write_variables(spank_t spank) {
  char** entry = NULL;
  FILE* text = fmemopen(shared->variables, sizeof shared->variables, "w");
  REQUIRE(text && spank_get_item(spank, S_JOB_ENV, &entry) == ESPANK_SUCCESS);
  for (; *entry; ++entry) {
    const int is_tasks_own =
        starts_with(*entry, "SLURM_PROCID=") || starts_with(*entry, "SLURM_LOCALID=") ||
        starts_with(*entry, "SLURM_TASK_PID=") || starts_with(*entry, "PMI_FD=");
    if (!is_tasks_own && (starts_with(*entry, "SLURM_") || starts_with(*entry, "PMI_"))) {
      fprintf(text, "%s\n", *entry);
    }
  }
  REQUIRE(fclose(text) == 0);
}

static void read_variables(spank_t spank) {
  char* const copy = strdup(shared->variables);
  char* rest = copy;
  for (char* value = NULL; (value = strsep(&rest, "\n"));) {
    const char* name = strsep(&value, "=");
    if (value) spank_setenv(spank, name, value, 1);
  }
  free(copy);
}

static void join(const char* kind) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/ns/%s", shared->helper, kind);
  const int space = open(path, O_RDONLY);
  REQUIRE(setns(space, 0) == 0 && close(space) == 0);
}

int slurm_spank_user_init(spank_t spank, int argc, char** argv) {
  (void)spank, (void)argc, (void)argv;
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return shared == MAP_FAILED ? -1 : 0;
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
  (void)argc, (void)argv;
  if (!chosen[image]) return 0;
  const int is_first = shared->arrived++ == 0;
  if (is_first) {
    write_variables(spank);
    if (fork() == 0) {
      make_container();
      shared->helper = getpid();
      for (;;) pause();
    }
  }
  while (!shared->helper) usleep(1000);
  read_variables(spank);
  join("user");
  if (chosen[unshare_net]) join("net");
  join("mnt");
  ++shared->joined;

  uint32_t tasks = 0;
  spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
  while (is_first && shared->joined < tasks) usleep(1000);
  if (is_first) REQUIRE(kill(shared->helper, SIGKILL) == 0 && waitpid(shared->helper, NULL, 0) > 0);
  return 0;
}
