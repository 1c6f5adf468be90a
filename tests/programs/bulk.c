/* Each rank puts COUNT values of full length and checks everyone's. It then waits for a file. */
#include <slurm/pmi2.h>
#include <string.h>

#include "report.h"

#ifndef COUNT
#define COUNT 400
#endif
enum { count = COUNT };

static void make_pair(int rank, int index, char* key, char* value) {
  snprintf(key, PMI2_MAX_KEYLEN, "key%d.%d", rank, index);
  memset(value, 'a' + (rank * 7 + index) % 26, PMI2_MAX_VALLEN - 1);
  value[PMI2_MAX_VALLEN - 1] = '\0';
}

int main(int argc, char** argv) {
  int unused = 0, size = 0, rank = 0;
  char key[PMI2_MAX_KEYLEN], wanted[PMI2_MAX_VALLEN], value[PMI2_MAX_VALLEN];
  REQUIRE(argc == 2 && PMI2_Init(&unused, &size, &rank, &unused) == 0);
  /* Time for the nodes to link up, where they can. */
  REQUIRE(PMI2_KVS_Fence() == 0 && usleep(300000) == 0);
  for (int index = 0; index < count; ++index) {
    make_pair(rank, index, key, value);
    REQUIRE(PMI2_KVS_Put(key, value) == 0);
  }
  REQUIRE(PMI2_KVS_Fence() == 0);
  for (int index = 0; index < size * count; ++index) {
    make_pair(index / count, index % count, key, wanted);
    REQUIRE(PMI2_KVS_Get(NULL, 0, key, value, sizeof value, &unused) == 0);
    REQUIRE(strcmp(value, wanted) == 0);
  }
  REQUIRE(write(STDOUT_FILENO, "passed\n", 7) == 7);
  while (access(argv[1], F_OK) != 0) usleep(10000);
  return PMI2_Finalize();
}
