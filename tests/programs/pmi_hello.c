/* mpi_hello on Slurm's libpmi. */
#include <slurm/pmi.h>

#include "report.h"

int main(void) {
  int spawned = 0;
  int rank = 0;
  int size = 0;
  int appnum = 0;
  char job[256];
  char key[64];
  char value[1025];
  REQUIRE(PMI_Init(&spawned) == 0 && PMI_Get_rank(&rank) == 0 && PMI_Get_size(&size) == 0);
  REQUIRE(PMI_KVS_Get_my_name(job, sizeof job) == 0 && PMI_Get_appnum(&appnum) == 0);
  snprintf(key, sizeof key, "key%d", rank);
  snprintf(value, sizeof value, "%d", rank);
  REQUIRE(PMI_KVS_Put(job, key, value) == 0 && PMI_KVS_Commit(job) == 0 && PMI_Barrier() == 0);
  int sum = 0;
  for (int peer = 0; peer < size; ++peer) {
    snprintf(key, sizeof key, "key%d", peer);
    REQUIRE(PMI_KVS_Get(job, key, value, sizeof value) == 0);
    sum += atoi(value);
  }
  int neighbours[most_neighbours];
  int count = 0;
  REQUIRE(PMI_Get_clique_size(&count) == 0 && PMI_Get_clique_ranks(neighbours, count) == 0);
  print_world(rank, size, sum, neighbours, count, appnum);
  return PMI_Finalize();
}
