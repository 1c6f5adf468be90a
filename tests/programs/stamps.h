/* What the benchmark's clients print: when their work began, and when it was finished. */
#pragma once
#include <time.h>

#include "report.h"

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline void print_stamps(double start, double end) {
  dprintf(STDOUT_FILENO, "%.6f %.6f\n", start, end);
}
