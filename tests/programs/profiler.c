/* Like Darshan on HPE MPT: starts PMI in every process that has PMI_RANK, and aborts on failure. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void start(void) {
  int spawned = 0, size = 0, rank = 0, appnum = 0;
  if (getenv("PMI_RANK") && PMI2_Init(&spawned, &size, &rank, &appnum) != 0) {
    fputs("MPT ERROR: PMI2_Init\n", stderr);
    abort();
  }
}
