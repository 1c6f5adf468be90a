/* The benchmark's client, for one of -DLIBPMI, -DLIBPMI2, -DLIBPMIX or -DMPI. It puts VALUE_BYTES,
 * fences and gets every peer's value, or calls MPI_Init, and prints when it began and finished. */
#include <string.h>

#include "stamps.h"

static char value[1025];

__attribute__((unused)) static const char* key_of(int rank) {
  static char key[64];
  snprintf(key, sizeof key, "key%d", rank);
  return key;
}

#if defined(LIBPMI2)
#include <slurm/pmi2.h>
static void wire_up(size_t bytes) {
  int spawned = 0, size = 0, rank = 0, appnum = 0, length = 0;
  char job[256];
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &appnum) == 0 && PMI2_Job_GetId(job, sizeof job) == 0);
  REQUIRE(PMI2_KVS_Put(key_of(rank), value) == 0 && PMI2_KVS_Fence() == 0);
  for (int peer = 0; peer < size; ++peer) {
    REQUIRE(PMI2_KVS_Get(job, peer, key_of(peer), value, 1024, &length) == 0);
    REQUIRE(strlen(value) == bytes);
  }
}
static void finish(void) {
  REQUIRE(PMI2_KVS_Fence() == 0 && PMI2_Finalize() == 0);
}
#elif defined(LIBPMI)
#include <slurm/pmi.h>
static void wire_up(size_t bytes) {
  int spawned = 0, size = 0, rank = 0;
  char job[256];
  REQUIRE(PMI_Init(&spawned) == 0 && PMI_Get_rank(&rank) == 0 && PMI_Get_size(&size) == 0);
  REQUIRE(PMI_KVS_Get_my_name(job, sizeof job) == 0 && PMI_KVS_Put(job, key_of(rank), value) == 0);
  REQUIRE(PMI_KVS_Commit(job) == 0 && PMI_Barrier() == 0);
  for (int peer = 0; peer < size; ++peer) {
    REQUIRE(PMI_KVS_Get(job, key_of(peer), value, 1024) == 0 && strlen(value) == bytes);
  }
}
static void finish(void) {
  REQUIRE(PMI_Barrier() == 0 && PMI_Finalize() == 0);
}
#elif defined(LIBPMIX)
#include <pmix.h>
static void fence(void) {
  const bool collect = true;
  pmix_info_t info = {0};
  PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
  REQUIRE(PMIx_Fence(NULL, 0, &info, 1) == PMIX_SUCCESS);
}
static void wire_up(size_t bytes) {
  pmix_proc_t peer;
  pmix_value_t own = {PMIX_STRING, {.string = value}};
  pmix_value_t* found = NULL;
  REQUIRE(PMIx_Init(&peer, NULL, 0) == PMIX_SUCCESS);
  REQUIRE(PMIx_Put(PMIX_GLOBAL, "key", &own) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS);
  peer.rank = PMIX_RANK_WILDCARD;
  REQUIRE(PMIx_Get(&peer, PMIX_JOB_SIZE, NULL, 0, &found) == PMIX_SUCCESS);
  const uint32_t size = found->data.uint32;
  fence();
  for (peer.rank = 0; peer.rank < size; ++peer.rank) {
    REQUIRE(PMIx_Get(&peer, "key", NULL, 0, &found) == PMIX_SUCCESS);
    REQUIRE(strlen(found->data.string) == bytes);
  }
}
static void finish(void) {
  fence();
  PMIx_Finalize(NULL, 0);
}
#else
#include "finalize_workaround.h"
static void wire_up(size_t bytes) {
  int size = 0;
  (void)bytes;
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  REQUIRE(size > 1);
}
static void finish(void) {
  MPI_Finalize();
}
#endif

/* The closing fence keeps the exits of early ranks out of the time of late ones. */
int main(int argc, char** argv) {
  const double start = now();
  const size_t bytes = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
  REQUIRE(bytes < 1024);
  memset(value, 'v', bytes);
  wire_up(bytes);
  const double end = now();
  finish();
  print_stamps(start, end);
  return 0;
}
