/* Rank 1 prints what the server says of itself, of its neighbour, of another node's rank and of the
 * job. It needs two nodes with two ranks each. */
#include <pmix.h>

#include "report.h"

static const char* const keys[] = {
    PMIX_APPNUM,     PMIX_APP_SIZE,  PMIX_APPLDR,      PMIX_APP_RANK, PMIX_GLOBAL_RANK,
    PMIX_LOCAL_RANK, PMIX_NODE_RANK, PMIX_NODEID,      PMIX_HOSTNAME, PMIX_JOB_SIZE,
    PMIX_LOCAL_SIZE, PMIX_NODE_SIZE, PMIX_LOCAL_PEERS, PMIX_LOCALLDR, PMIX_NUM_NODES,
    PMIX_NODE_LIST,  PMIX_SPAWNED};

static void print(const pmix_proc_t* owner, const char* key, const pmix_info_t* optional) {
  pmix_value_t* value = NULL;
  if (PMIx_Get(owner, key, optional, 1, &value) != PMIX_SUCCESS) return;
  printf("%s of %u: ", key, owner->rank);
  if (value->type == PMIX_STRING) {
    puts(value->data.string);
  } else if (value->type == PMIX_BOOL) {
    printf("%d\n", value->data.flag);
  } else {
    printf("%u\n", value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32);
  }
}

int main(void) {
  const pmix_rank_t ranks[] = {0, 1, 3, PMIX_RANK_WILDCARD};
  const bool yes = true;
  pmix_proc_t owner;
  pmix_info_t optional = {0}, collect = {0};
  REQUIRE(PMIx_Init(&owner, NULL, 0) == PMIX_SUCCESS);
  PMIx_Info_load(&optional, PMIX_OPTIONAL, &yes, PMIX_BOOL);
  PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
  const size_t key_count = owner.rank == 1 ? sizeof keys / sizeof *keys : 0;
  for (size_t key = 0; key < key_count; ++key) {
    for (size_t rank = 0; rank < sizeof ranks / sizeof *ranks; ++rank) {
      owner.rank = ranks[rank];
      print(&owner, keys[key], &optional);
    }
  }
  REQUIRE(PMIx_Fence(NULL, 0, &collect, 1) == PMIX_SUCCESS);
  return PMIx_Finalize(NULL, 0);
}
