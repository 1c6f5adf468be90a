/* Spawns two copies of itself through libpmi2 or, with -DVERSION_1, libpmi. Each prints what it
 * got. */
#include <string.h>

#include "report.h"

static int spawned, size, rank, errors[2] = {1, 1};
static char job[256], gift[256], long_word[20000];

#ifdef VERSION_1
#include <slurm/pmi.h>

static void start(void) {
  REQUIRE(PMI_Init(&spawned) == 0 && PMI_Get_size(&size) == 0 && PMI_Get_rank(&rank) == 0);
  REQUIRE(PMI_KVS_Get_my_name(job, sizeof job) == 0);
  if (spawned) REQUIRE(PMI_KVS_Get(job, "gift", gift, sizeof gift) == 0);
}

static int spawn(const char* program, const char** words) {
  const PMI_keyval_t key = {"wdir", "/usr"}, *keys = &key, pair = {"gift", "a;b c"};
  return PMI_Spawn_multiple(1, &program, &words, (int[]){2}, (int[]){1}, &keys, 1, &pair, errors);
}

#define finalize PMI_Finalize
#else
#include <slurm/pmi2.h>

static void start(void) {
  int number = 0;
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &number) == 0);
  if (spawned) REQUIRE(PMI2_KVS_Get(NULL, PMI2_ID_NULL, "gift", gift, sizeof gift, &number) == 0);
}

static int spawn(const char* program, const char** words) {
  const MPID_Info key = {.key = "wdir", .value = "/usr"}, *keys = &key;
  const MPID_Info pair = {.key = "gift", .value = "a;b c"}, *pairs = &pair;
  return PMI2_Job_Spawn(1, &program, (int[]){2}, &words, (int[]){2}, (int[]){1}, &keys, 1, &pairs,
                        job, sizeof job, errors);
}

#define finalize PMI2_Finalize
#endif

int main(int argc, char** argv) {
  char folder[256];
  start();
  if (spawned) {
    REQUIRE(argc == 3 && getcwd(folder, sizeof folder));
    printf("child %d/%d in %s got %s, %s and %zu\n", rank, size, folder, gift, argv[1],
           strlen(argv[2]));
  } else if (rank == 0) {
    const char* words[] = {"x;;y", memset(long_word, ';', sizeof long_word - 1), NULL};
    REQUIRE(spawn("absent", words) != 0);
    REQUIRE(spawn(argv[0], words) == 0 && errors[0] == 0 && errors[1] == 0 && *job);
  }
  return finalize();
}
