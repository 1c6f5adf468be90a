/* Publishes, looks up and connects through libpmix. It needs three ranks or more. */
#include <pmix.h>
#include <string.h>

#include "report.h"

static pmix_proc_t me;

static pmix_status_t look_up(const char* key, int seconds, uint64_t* number) {
  pmix_pdata_t datum = {0};
  pmix_info_t wait[2];
  PMIX_LOAD_KEY(datum.key, key);
  PMIx_Info_load(&wait[0], PMIX_WAIT, NULL, PMIX_BOOL);
  PMIx_Info_load(&wait[1], PMIX_TIMEOUT, &seconds, PMIX_INT);
  const pmix_status_t status = PMIx_Lookup(&datum, 1, seconds ? wait : NULL, seconds ? 2 : 0);
  if (status == PMIX_SUCCESS) REQUIRE(datum.value.type == PMIX_UINT64 && datum.proc.rank == 0);
  *number = datum.value.data.uint64;
  return status;
}

static pmix_status_t publish(const char* key, uint64_t number, pmix_persistence_t lasts) {
  pmix_info_t infos[2];
  PMIx_Info_load(&infos[0], key, &number, PMIX_UINT64);
  PMIx_Info_load(&infos[1], PMIX_PERSISTENCE, &lasts, PMIX_PERSIST);
  return PMIx_Publish(infos, 2);
}

int main(void) {
  uint64_t number = 0;
  REQUIRE(PMIx_Init(&me, NULL, 0) == PMIX_SUCCESS && PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
  pmix_proc_t pair[2] = {me, me};
  pair[0].rank = 0;
  pair[1].rank = 2;
  if (me.rank == 0) {
    REQUIRE(PMIx_Connect(pair, 2, NULL, 0) == PMIX_SUCCESS);
    REQUIRE(publish("id", 42, PMIX_PERSIST_SESSION) == PMIX_SUCCESS);
    REQUIRE(publish("id", 1, PMIX_PERSIST_SESSION) == PMIX_ERR_DUPLICATE_KEY);
    REQUIRE(publish("once", 7, PMIX_PERSIST_FIRST_READ) == PMIX_SUCCESS);
  } else if (me.rank == 1) {
    REQUIRE(look_up("once", 20, &number) == PMIX_SUCCESS && number == 7);
    REQUIRE(look_up("once", 1, &number) == PMIX_ERR_TIMEOUT);
  } else if (me.rank == 2) {
    REQUIRE(PMIx_Connect(pair, 2, NULL, 0) == PMIX_SUCCESS);
    REQUIRE(look_up("id", 20, &number) == PMIX_SUCCESS && number == 42);
  }
  if (me.rank == 0 || me.rank == 2) REQUIRE(PMIx_Disconnect(pair, 2, NULL, 0) == PMIX_SUCCESS);
  if (me.rank == 0) REQUIRE(PMIx_Unpublish(NULL, NULL, 0) == PMIX_SUCCESS);
  REQUIRE(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
  REQUIRE(look_up("id", 0, &number) == PMIX_ERR_NOT_FOUND);
  puts("passed");
  return PMIx_Finalize(NULL, 0);
}
