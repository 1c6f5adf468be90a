/* mpi_hello on libpmix. With "direct" the fence collects nothing, so gets go to the owner's node;
 * with "group" the even and the odd ranks first fence among themselves. */
#include <pmix.h>
#include <string.h>

#include "report.h"

static pmix_proc_t self;

static pmix_value_t* get(pmix_rank_t rank, const char* key) {
  pmix_proc_t owner = self;
  pmix_value_t* value = NULL;
  owner.rank = rank;
  REQUIRE(PMIx_Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS);
  return value;
}

static void fence(const pmix_proc_t* members, size_t count, bool collect) {
  pmix_info_t info = {0};
  PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
  REQUIRE(PMIx_Fence(members, count, &info, 1) == PMIX_SUCCESS);
}

int main(int argc, char** argv) {
  const char* variant = argc > 1 ? argv[1] : "";
  REQUIRE(PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
  const int size = (int)get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32;
  pmix_value_t own = {PMIX_UINT32, {.uint32 = self.rank}};
  REQUIRE(PMIx_Put(PMIX_GLOBAL, "number", &own) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS);
  if (strcmp(variant, "group") == 0) {
    static pmix_proc_t members[most_neighbours];
    size_t count = 0;
    for (int peer = (int)self.rank % 2; peer < size; peer += 2) {
      members[count] = self;
      members[count++].rank = peer;
    }
    fence(members, count, true);
  }
  fence(NULL, 0, strcmp(variant, "direct") != 0);
  int sum = 0;
  for (int peer = 0; peer < size; ++peer) sum += (int)get(peer, "number")->data.uint32;
  int neighbours[most_neighbours];
  int count = 0;
  char* peers = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS)->data.string;
  for (char* word = strtok(peers, ","); word; word = strtok(NULL, ",")) {
    neighbours[count++] = atoi(word);
  }
  print_world((int)self.rank, size, sum, neighbours, count, -1);
  fence(NULL, 0, true);
  return PMIx_Finalize(NULL, 0);
}
