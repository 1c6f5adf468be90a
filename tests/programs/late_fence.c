/* Rank 0 prints whether a fence without data waited for the last rank, which comes late. */
#include <pmix.h>

#include "report.h"

int main(void) {
  pmix_proc_t self;
  char name[64];
  const char* tasks = getenv("SLURM_NTASKS");
  REQUIRE(tasks && PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
  snprintf(name, sizeof name, "arrived.%s", getenv("SLURM_JOB_ID"));
  if ((int)self.rank == atoi(tasks) - 1) {
    usleep(500000);
    fclose(fopen(name, "w"));
  }
  REQUIRE(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
  if (self.rank == 0) puts(access(name, F_OK) == 0 ? "barrier" : "early");
  return PMIx_Finalize(NULL, 0);
}
