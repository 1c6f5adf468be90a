/* Puts 32 KiB, and collects it in two rounds of many fences. After each round it gives a cue and
 * waits for one, so that a test can weigh the server. Usage: pmix_fences COUNT */
#include <pmix.h>

#include "cues.h"

static void fences(int count) {
  const bool collect = true;
  pmix_info_t info = {0};
  PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
  for (int fence = 0; fence < count; ++fence) {
    REQUIRE(PMIx_Fence(NULL, 0, &info, 1) == PMIX_SUCCESS);
  }
}

int main(int argc, char** argv) {
  pmix_proc_t self;
  REQUIRE(argc == 2 && PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
  static char bytes[32 * 1024]; /* random, since libpmix compresses */
  for (size_t index = 0; index < sizeof bytes; ++index) bytes[index] = (char)random();
  pmix_value_t value = {PMIX_BYTE_OBJECT, {.bo = {bytes, sizeof bytes}}};
  REQUIRE(PMIx_Put(PMIX_GLOBAL, "blob", &value) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS);
  fences(atoi(argv[1]));
  give_cue("warm", (int)self.rank);
  await_cue("go", 0);
  fences(atoi(argv[1]));
  give_cue("done", (int)self.rank);
  await_cue("leave", 0);
  return PMIx_Finalize(NULL, 0);
}
