/* A test and its tasks signal one another with files in the folder $CUES. */
#pragma once
#include <fcntl.h>

#include "report.h"

static inline void give_cue(const char* name, int rank) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.%d", getenv("CUES"), name, rank);
  REQUIRE(close(open(path, O_CREAT | O_WRONLY, 0644)) == 0);
}

static inline void await_cue(const char* name, int rank) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.%d", getenv("CUES"), name, rank);
  while (access(path, F_OK) != 0) usleep(10000);
}
