/* Makes the requests that mpi_record.c wrote to FOLDER/RANK, each when the last is answered. It
 * uses the PMI-1 wire, or with -DLIBPMIX that library. */
#include <string.h>

#include "stamps.h"

enum { longest_line = 4096 };

#ifdef LIBPMIX
#include <pmix.h>

static pmix_proc_t self;

static void begin(void) {
  REQUIRE(PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
}

static pmix_info_t flag(const char* key, bool value) {
  pmix_info_t info = {0};
  PMIx_Info_load(&info, key, &value, PMIX_BOOL);
  return info;
}

static void fence(bool collects) {
  const pmix_info_t info = flag(PMIX_COLLECT_DATA, collects);
  REQUIRE(PMIx_Fence(NULL, 0, &info, 1) == PMIX_SUCCESS);
}

/* A line has a verb, an option, a size or a rank, and a key. */
static void request(char* line) {
  static char bytes[1 << 16];
  const char* verb = strsep(&line, " ");
  const long option = strtol(strsep(&line, " "), NULL, 10);
  const unsigned long number = strtoul(strsep(&line, " "), NULL, 10);
  const char* key = strsep(&line, "\n");
  if (strcmp(verb, "put") == 0) {
    pmix_value_t value = {PMIX_BYTE_OBJECT, {.bo = {bytes, number}}};
    REQUIRE(number <= sizeof bytes && PMIx_Put(option, key, &value) == PMIX_SUCCESS);
  } else if (strcmp(verb, "get") == 0) {
    const pmix_info_t info = flag(PMIX_OPTIONAL, option);
    pmix_proc_t owner = self;
    pmix_value_t* found = NULL;
    owner.rank = number;
    /* Servers differ in which of the standard's own keys they have. */
    REQUIRE(PMIx_Get(&owner, key, &info, 1, &found) == PMIX_SUCCESS || option ||
            strncmp(key, "pmix", 4) == 0);
  } else if (strcmp(verb, "commit") == 0) {
    REQUIRE(PMIx_Commit() == PMIX_SUCCESS);
  } else {
    fence(option);
  }
}

static void finish(void) {
  fence(true);
  PMIx_Finalize(NULL, 0);
}
#else
static int server;
static FILE* answers;
static char job[longest_line];

static void begin(void) {
  const char* number = getenv("PMI_FD");
  REQUIRE(number != NULL);
  server = (int)strtol(number, NULL, 10);
  REQUIRE((answers = fdopen(server, "r")) != NULL);
}

/* The job has another name than when it was recorded. */
static void request(const char* line) {
  char answer[longest_line];
  const char* name = strstr(line, "kvsname=");
  const int before = (int)(name ? name - line : strlen(line));
  dprintf(server, "%.*s%s%s", before, line, name ? job : "", name ? strpbrk(name, " \n") : "");
  REQUIRE(fgets(answer, sizeof answer, answers) != NULL);
  if (strstr(line, "cmd=init pmi_version")) REQUIRE(strstr(answer, "response_to_init"));
  /* Servers differ in which keys of their own they have. */
  if (name && !strstr(line, " key=PMI_")) REQUIRE(strstr(answer, " rc=0"));
  if ((name = strstr(answer, " kvsname="))) memcpy(job, name + 1, strcspn(name + 1, " \n"));
}

static void finish(void) {
  request("cmd=barrier_in\n");
  request("cmd=finalize\n");
}
#endif

int main(int argc, char** argv) {
  char line[longest_line];
  REQUIRE(argc == 2 && chdir(argv[1]) == 0);
  FILE* recording = fopen(task_number(), "r");
  REQUIRE(recording != NULL);
  const double start = now();
  begin();
  while (fgets(line, sizeof line, recording)) request(line);
  const double end = now();
  finish();
  print_stamps(start, end);
  return fclose(recording);
}
