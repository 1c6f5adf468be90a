/* Exercises libpmi beyond the basics. */
#include <slurm/pmi.h>
#include <string.h>

#include "report.h"

int main(void) {
  int spawned = 0, size = 0, rank = 0, number = 0;
  char job[256], store[256], key[256], value[1025], wanted[1025];
  REQUIRE(PMI_Get_rank(&rank) == PMI_FAIL && PMI_Init(&spawned) == 0);
  REQUIRE(PMI_Get_rank(&rank) == 0 && PMI_Get_size(&size) == 0 && PMI_Get_rank(NULL) != 0);
  REQUIRE(PMI_Get_universe_size(&number) == 0 && number == size);
  REQUIRE(PMI_KVS_Get_my_name(job, sizeof job) == 0 && PMI_KVS_Get_value_length_max(&number) == 0);
  for (int index = 0; index < number; ++index) wanted[index] = " =;x"[index % 4];
  wanted[number] = '\0';
  snprintf(key, sizeof key, "key %d", rank);
  REQUIRE(PMI_KVS_Put(job, key, wanted) == 0);
  REQUIRE(PMI_KVS_Get(job, key, value, sizeof value) == 0); /* A rank sees its own put at once. */
  REQUIRE(PMI_KVS_Create(store, sizeof store) == 0 && PMI_KVS_Put(store, key, "private") == 0);
  REQUIRE(PMI_KVS_Commit(job) == 0 && PMI_Barrier() == 0);
  REQUIRE(PMI_KVS_Get(store, key, value, sizeof value) == 0 && strcmp(value, "private") == 0);
  REQUIRE(PMI_KVS_Get(job, "absent", value, sizeof value) != 0);
  REQUIRE(PMI_KVS_Get(job, key, value, 8) == PMI_ERR_INVALID_LENGTH);

  int pairs = 0;
  REQUIRE(PMI_KVS_Iter_first(job, key, sizeof key, value, sizeof value) == 0);
  for (; key[0]; ++pairs) {
    REQUIRE(strcmp(value, wanted) == 0);
    REQUIRE(PMI_KVS_Iter_next(job, key, sizeof key, value, sizeof value) == 0);
  }
  REQUIRE(pairs == size);

  if (rank == 0) REQUIRE(PMI_Publish_name("service", "port 7") == 0);
  REQUIRE(PMI_Barrier() == 0 && PMI_Lookup_name("service", value) == 0);
  REQUIRE(strcmp(value, "port 7") == 0 && PMI_Barrier() == 0 && PMI_Finalize() == 0);
  puts("passed");
  return 0;
}
