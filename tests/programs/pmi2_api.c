/* Exercises libpmi2 beyond the basics. "plain" keeps to what Slurm's own server can carry. */
#include <slurm/pmi2.h>
#include <string.h>

#include "report.h"

static void fill(char* value, int rank, const char* letters) {
  for (int index = 0; index < PMI2_MAX_VALLEN - 1; ++index) {
    value[index] = letters[(index + rank) % strlen(letters)];
  }
  value[PMI2_MAX_VALLEN - 1] = '\0';
}

int main(int argc, char** argv) {
  const char* letters = argc > 1 && strcmp(argv[1], "plain") == 0 ? "abcdefg" : "a ;=;;b";
  int spawned = 0, size = 0, rank = 0, appnum = 0, number = 0, found = 0;
  char key[64], value[PMI2_MAX_VALLEN], wanted[PMI2_MAX_VALLEN], left[64], right[64];
  REQUIRE(!PMI2_Initialized() && PMI2_Init(&spawned, &size, &rank, &appnum) == 0 && !spawned);
  REQUIRE(PMI2_Initialized() && PMI2_Job_GetId(value, sizeof value) == 0 && value[0]);
  REQUIRE(PMI2_Job_GetRank(&number) == 0 && number == rank);
  REQUIRE(PMI2_Info_GetSize(&number) == 0 && number == size);
  REQUIRE(PMI2_Info_GetJobAttr("universeSize", value, sizeof value, &found) == 0 && found);
  REQUIRE(atoi(value) == size);
  REQUIRE(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found) == 0 && found);
  REQUIRE(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0) == 0 && !found);

  for (int round = 0; round < 3; ++round) { /* The last put of a key wins. */
    snprintf(key, sizeof key, "key%d", rank);
    fill(value, rank + round, letters);
    REQUIRE(PMI2_KVS_Put(key, value) == 0 && PMI2_KVS_Fence() == 0);
    for (int peer = 0; peer < size; ++peer) {
      snprintf(key, sizeof key, "key%d", peer);
      fill(wanted, peer + round, letters);
      REQUIRE(PMI2_KVS_Get(NULL, peer, key, value, sizeof value, &number) == 0);
      REQUIRE(strcmp(value, wanted) == 0 && number == PMI2_MAX_VALLEN - 1);
    }
  }
  REQUIRE(PMI2_KVS_Get(NULL, 0, "absent", value, sizeof value, &number) != 0);
  REQUIRE(PMI2_KVS_Get(NULL, 0, "key0", value, 8, &number) == 0 && number < 0);

  int ring_rank = 0;
  snprintf(value, sizeof value, "%d", rank);
  REQUIRE(PMIX_Ring(value, &ring_rank, &number, left, right, sizeof left) == 0 && number == size);
  REQUIRE(atoi(left) == (rank + size - 1) % size && atoi(right) == (rank + 1) % size);

  int numbers[4];
  snprintf(key, sizeof key, "list%d", rank);
  REQUIRE(PMI2_Info_PutNodeAttr(key, "4,5,6") == 0);
  REQUIRE(PMI2_Info_GetNodeAttrIntArray(key, numbers, 4, &number, &found) == 0 && found);
  REQUIRE(number == 3 && numbers[2] == 6);

  if (rank == size - 1) REQUIRE(PMI2_Nameserv_publish("service", NULL, "port-7") == 0);
  REQUIRE(PMI2_KVS_Fence() == 0 && PMI2_Nameserv_lookup("service", NULL, value, sizeof value) == 0);
  REQUIRE(strcmp(value, "port-7") == 0 && PMI2_KVS_Fence() == 0);
  if (rank == size - 1) REQUIRE(PMI2_Nameserv_unpublish("service", NULL) == 0);
  REQUIRE(PMI2_KVS_Fence() == 0 && PMI2_Nameserv_lookup("service", NULL, value, sizeof value) != 0);
  REQUIRE(PMI2_Finalize() == 0);
  puts("passed");
  return 0;
}
