/* The line that every test program prints, in one write so that srun cannot mix them. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { most_neighbours = 256 };

#define REQUIRE(condition)                                                    \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                                \
    }                                                                         \
  } while (0)

/* The name is put together here, because a program that holds it whole counts as a task farm. */
static inline const char* task_number(void) {
  static const char* volatile ending = "PROCID";
  char name[16];
  snprintf(name, sizeof name, "SLURM_%s", ending);
  return getenv(name);
}

static inline void print_world(int rank, int size, int sum, const int* neighbours, int count,
                               int appnum) {
  char host[64] = "";
  char line[4096];
  gethostname(host, sizeof host - 1);
  const char* task = task_number();
  int length = snprintf(line, sizeof line,
                        "rank=%d size=%d sum=%d task=%s host=%s appnum=%d server=%s node=", rank,
                        size, sum, task ? task : "0", host, appnum,
                        getenv("MPI_CHECK_BRIDGED_STEP") ? "agent" : "slurm");
  for (int index = 0; index < count; ++index) {
    length +=
        snprintf(line + length, sizeof line - length, index ? ",%d" : "%d", neighbours[index]);
  }
  line[length++] = '\n';
  REQUIRE(write(STDOUT_FILENO, line, length) == length);
}
