/* Spawns two copies of itself through libpmix. All then connect, read one another's data, and make
 * a group. Each prints the group's context ID. */
#include <pmix.h>
#include <string.h>

#include "report.h"

static pmix_value_t get(const char* job, pmix_rank_t rank, const char* key) {
  pmix_proc_t owner;
  pmix_value_t* value = NULL;
  PMIX_LOAD_PROCID(&owner, job, rank);
  REQUIRE(PMIx_Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS);
  return *value;
}

static size_t make_group(const pmix_proc_t* members) {
  pmix_info_t wish, *results = NULL;
  size_t count = 0, id = 0;
  PMIx_Info_load(&wish, PMIX_GROUP_ASSIGN_CONTEXT_ID, NULL, PMIX_BOOL);
  REQUIRE(PMIx_Group_construct("all", members, 2, &wish, 1, &results, &count) == PMIX_SUCCESS);
  while (count-- > 0) {
    if (PMIX_CHECK_KEY(&results[count], PMIX_GROUP_CONTEXT_ID)) id = results[count].value.data.size;
  }
  REQUIRE(PMIx_Group_destruct("all", NULL, 0) == PMIX_SUCCESS);
  return id;
}

int main(int argc, char** argv) {
  pmix_proc_t me, both[2];
  const int is_child = argc > 1;
  REQUIRE(PMIx_Init(&me, NULL, 0) == PMIX_SUCCESS);
  pmix_value_t own = {PMIX_INT, {.integer = is_child ? 10 + (int)me.rank : 7}};
  REQUIRE(PMIx_Put(PMIX_GLOBAL, "number", &own) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS);
  PMIX_LOAD_PROCID(&both[is_child], me.nspace, PMIX_RANK_WILDCARD);
  if (is_child) {
    both[0] = *get(me.nspace, me.rank, PMIX_PARENT_ID).data.proc;
    const char* gift = getenv("GIFT");
    REQUIRE(gift && !strcmp(gift, "a b") && get(both[0].nspace, 0, "number").data.integer == 7);
  } else {
    const pmix_app_t app = {.cmd = argv[0],
                            .argv = (char*[]){argv[0], "child", NULL},
                            .env = (char*[]){"GIFT=a b", NULL},
                            .maxprocs = 2};
    REQUIRE(PMIx_Spawn(NULL, 0, &app, 1, both[1].nspace) == PMIX_SUCCESS);
    REQUIRE(get(both[1].nspace, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE).data.uint32 == 2);
  }
  both[0].rank = both[1].rank = PMIX_RANK_WILDCARD;
  REQUIRE(PMIx_Connect(both, 2, NULL, 0) == PMIX_SUCCESS);
  REQUIRE(PMIx_Fence(both, 2, NULL, 0) == PMIX_SUCCESS);
  REQUIRE(get(both[1].nspace, 1, "number").data.integer == 11);
  printf("context %zu\n", make_group(both));
  REQUIRE(PMIx_Disconnect(both, 2, NULL, 0) == PMIX_SUCCESS);
  return PMIx_Finalize(NULL, 0);
}
