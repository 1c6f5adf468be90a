/* Exchanges values, gives the cue "ready", and waits for the cue "go". Then it exchanges again, or
 * with the argument "alone" needs no other rank. It has no transport of its own. */
#include <slurm/pmi2.h>

#include "cues.h"

static void exchange(int phase, int rank, int size) {
  char key[64];
  char value[PMI2_MAX_VALLEN];
  int sum = 0;
  snprintf(key, sizeof key, "key%d-%d", phase, rank);
  snprintf(value, sizeof value, "%d", phase * rank);
  REQUIRE(PMI2_KVS_Put(key, value) == 0 && PMI2_KVS_Fence() == 0);
  for (int peer = 0; peer < size; ++peer) {
    int length = 0;
    snprintf(key, sizeof key, "key%d-%d", phase, peer);
    REQUIRE(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) == 0);
    sum += atoi(value);
  }
  REQUIRE(sum == phase * size * (size - 1) / 2);
}

int main(int argc, char** argv) {
  int spawned = 0;
  int rank = 0;
  int size = 0;
  int appnum = 0;
  (void)argv;
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &appnum) == 0);
  exchange(1, rank, size);
  give_cue("ready", rank);
  await_cue("go", 0);
  if (argc == 1) exchange(2, rank, size);
  printf("rank %d of %d\n", rank, size);
  return PMI2_Finalize();
}
