/* mpi_hello on Slurm's libpmi2. A node attribute from each node's first task marks the node. */
#include <slurm/pmi2.h>
#include <string.h>

#include "report.h"

int main(void) {
  int spawned = 0;
  int rank = 0;
  int size = 0;
  int appnum = 0;
  int found = 0;
  char key[64];
  char mark[PMI2_MAX_VALLEN];
  char value[PMI2_MAX_VALLEN + 16];
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &appnum) == 0);
  const char* local = getenv("SLURM_LOCALID");
  snprintf(mark, sizeof mark, "node-of-%d", rank);
  if (!local || atoi(local) == 0) REQUIRE(PMI2_Info_PutNodeAttr("mark", mark) == 0);
  REQUIRE(PMI2_Info_GetNodeAttr("mark", mark, sizeof mark, &found, 1) == 0 && found);
  snprintf(key, sizeof key, "key%d", rank);
  snprintf(value, sizeof value, "%d:%s", rank, mark);
  REQUIRE(PMI2_KVS_Put(key, value) == 0 && PMI2_KVS_Fence() == 0);
  int sum = 0;
  int neighbours[most_neighbours];
  int count = 0;
  for (int peer = 0; peer < size; ++peer) {
    int length = 0;
    snprintf(key, sizeof key, "key%d", peer);
    REQUIRE(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) == 0);
    sum += atoi(value);
    if (strcmp(strchr(value, ':') + 1, mark) == 0) neighbours[count++] = peer;
  }
  print_world(rank, size, sum, neighbours, count, appnum);
  return PMI2_Finalize();
}
