/* Writes the PMI requests of this rank's MPI_Init to FOLDER/RANK, for replay.c. It stands between
 * the MPI and its PMI-1 socket or its libpmix, and so must be linked with -rdynamic. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include <dlfcn.h>
#include <mpi.h>
#include <pmix.h>
#include <string.h>

#include "report.h"

static FILE* recording;

#define NOTE(...) (recording ? fprintf(recording, __VA_ARGS__) : 0)
#define REAL(name) ((__typeof__(&(name)))function_of_libpmix(#name))

/* Open MPI 4 opens libpmix late, where RTLD_NEXT does not look. */
static void* function_of_libpmix(const char* name) {
  void* library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
  REQUIRE(library != NULL);
  return dlsym(library, name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void* bytes, size_t count) {
  const char* socket = getenv("PMI_FD");
  if (socket && strtol(socket, NULL, 10) == fd) NOTE("%.*s", (int)count, (const char*)bytes);
  return ((__typeof__(&write))dlsym(RTLD_NEXT, "write"))(fd, bytes, count);
}

static int is_set(const pmix_info_t* infos, size_t count, const char* key) {
  for (size_t index = 0; index < count; ++index) {
    const pmix_value_t* value = &infos[index].value;
    if (strcmp(infos[index].key, key) == 0) return value->type == PMIX_UNDEF || value->data.flag;
  }
  return 0;
}

pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t* value) {
  size_t size = sizeof(uint64_t);
  if (value->type == PMIX_STRING && value->data.string) size = strlen(value->data.string);
  if (value->type == PMIX_BYTE_OBJECT) size = value->data.bo.size;
  NOTE("put %d %zu %s\n", scope, size, key);
  return REAL(PMIx_Put)(scope, key, value);
}

pmix_status_t PMIx_Commit(void) {
  NOTE("commit 0 0 -\n");
  return REAL(PMIx_Commit)();
}

pmix_status_t PMIx_Fence_nb(const pmix_proc_t ranks[], size_t rank_count, const pmix_info_t infos[],
                            size_t count, pmix_op_cbfunc_t callback, void* token) {
  NOTE("fence %d 0 -\n", is_set(infos, count, PMIX_COLLECT_DATA));
  return REAL(PMIx_Fence_nb)(ranks, rank_count, infos, count, callback, token);
}

pmix_status_t PMIx_Get(const pmix_proc_t* owner, const char key[], const pmix_info_t infos[],
                       size_t count, pmix_value_t** value) {
  const int is_optional =
      is_set(infos, count, PMIX_OPTIONAL) || is_set(infos, count, PMIX_IMMEDIATE);
  if (owner && key) NOTE("get %d %u %s\n", is_optional, owner->rank, key);
  return REAL(PMIx_Get)(owner, key, infos, count, value);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(int argc, char** argv) {
  int arrived = 0;
  REQUIRE(argc == 2 && chdir(argv[1]) == 0);
  FILE* file = recording = fopen(task_number(), "w");
  REQUIRE(file != NULL);
  MPI_Init(NULL, NULL);
  recording = NULL;
  REQUIRE(fclose(file) == 0);
  /* Hundreds of ranks that spin would take minutes to finalize, so the step is cancelled instead.
   */
  dprintf(STDOUT_FILENO, "recorded\n");
  for (;;) {
    usleep(200000);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
  }
}
