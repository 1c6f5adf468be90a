/* Spawns copies of itself. Each argument names an act, and the acts run in turn. A child reports to
 * the parent's first rank, which prints all but the child's last line. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

enum { LINE = 1024 };
static char* self;
static int rank;

static int attribute(int key) {
  int *value = NULL, found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

static int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

/* Both sides count each other, and part. */
static void merge_and_part(MPI_Comm* other, int is_child) {
  MPI_Comm all;
  int one = 1, count = 0;
  MPI_Intercomm_merge(*other, is_child, &all);
  MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, all);
  REQUIRE(count == size_of(all) && count > size_of(*other));
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(other);
}

static void hear(MPI_Comm* children) {
  int count = 0, own = 0;
  char line[LINE];
  MPI_Comm_rank(*children, &own);
  MPI_Comm_remote_size(*children, &count);
  for (int child = 0; own == 0 && child < count; ++child) {
    MPI_Recv(line, LINE, MPI_CHAR, child, 0, *children, MPI_STATUS_IGNORE);
    dprintf(1, "%s\n", line);
  }
  merge_and_part(children, 0);
}

/* `setting` is KEY=VALUE, or null. */
static int spawn(MPI_Comm from, char* program, char** words, int count, const char* setting,
                 MPI_Comm* children) {
  MPI_Info info = MPI_INFO_NULL;
  char key[64] = "";
  if (setting) {
    MPI_Info_create(&info);
    MPI_Info_set(info, strncat(key, setting, strcspn(setting, "=")), strchr(setting, '=') + 1);
  }
  const int status =
      MPI_Comm_spawn(program, words, count, info, 0, from, children, MPI_ERRCODES_IGNORE);
  if (setting) MPI_Info_free(&info);
  return status;
}

static void spawn_and_hear(MPI_Comm from, char* program, char** words, int count,
                           const char* setting) {
  MPI_Comm children;
  if (spawn(from, program, words, count, setting, &children) == MPI_SUCCESS) {
    hear(&children);
  } else if (rank == 0) {
    dprintf(1, "refused\n");
  }
}

static void spawn_two_programs(void) {
  char *programs[] = {self, self}, *first[] = {"app", "first", NULL}, *second[] = {"app", NULL};
  char** words[] = {first, second};
  int counts[] = {1, 2};
  MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Comm children;
  REQUIRE(MPI_Comm_spawn_multiple(2, programs, words, counts, infos, 0, MPI_COMM_WORLD, &children,
                                  MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  hear(&children);
}

static void spawn_and_meet_by_name(char** words) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm children, again;
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    REQUIRE(MPI_Publish_name("parent", MPI_INFO_NULL, port) == MPI_SUCCESS);
  }
  REQUIRE(spawn(MPI_COMM_WORLD, self, words, 1, NULL, &children) == MPI_SUCCESS);
  REQUIRE(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &again) == MPI_SUCCESS);
  merge_and_part(&again, 0);
  if (rank == 0) REQUIRE(MPI_Unpublish_name("parent", MPI_INFO_NULL, port) == MPI_SUCCESS);
  hear(&children);
}

static void find_parent_by_name(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm again;
  REQUIRE(MPI_Lookup_name("parent", MPI_INFO_NULL, port) == MPI_SUCCESS);
  REQUIRE(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &again) == MPI_SUCCESS);
  merge_and_part(&again, 1);
}

static void end_as(const char* how) {
  if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (!strcmp(how, "crash")) raise(SIGKILL);
  if (!strcmp(how, "exit")) _exit(3);
  dprintf(1, "waiting\n");
  for (;;) pause();
}

static int be_child(MPI_Comm parent, char** words) {
  char line[LINE], text[256] = "";
  int length = sprintf(line, "%s %d/%d", words[0], rank, size_of(MPI_COMM_WORLD));
  if (!strcmp(words[0], "end")) {
    MPI_Barrier(parent);
    end_as(words[1]);
  }
  if (!strcmp(words[0], "app")) sprintf(text, "%d", attribute(MPI_APPNUM));
  if (!strcmp(words[0], "host")) gethostname(text, sizeof text);
  if (!strcmp(words[0], "wdir")) REQUIRE(getcwd(text, sizeof text));
  if (!strcmp(words[0], "name")) find_parent_by_name();
  if (!strcmp(words[0], "nested")) {
    spawn_and_hear(MPI_COMM_WORLD, self, (char*[]){"grandchild", NULL}, 1, NULL);
  }
  if (*text) length += sprintf(line + length, " %s", text);
  for (char** word = words + 1; *word; ++word) length += sprintf(line + length, " [%s]", *word);
  MPI_Send(line, LINE, MPI_CHAR, 0, 0, parent);
  merge_and_part(&parent, 1);
  if (!strcmp(words[0], "failing-late") && sleep(1) == 0) end_as("abort");
  const int status = MPI_Finalize();
  if (!strcmp(words[0], "lasting")) pause();
  if (!strcmp(words[0], "late")) dprintf(1, "outlived %d\n", sleep(1) + rank);
  return status;
}

static void act(char* name) {
  MPI_Comm children;
  char* value = strchr(name, '=') ? strchr(name, '=') + 1 : "";
  char* plain[] = {name, NULL};
  if (!strcmp(name, "universe")) {
    if (rank == 0) dprintf(1, "universe %d\n", attribute(MPI_UNIVERSE_SIZE));
  } else if (!strcmp(name, "words")) {
    spawn_and_hear(MPI_COMM_WORLD, self,
                   (char*[]){name, "two  words", ":", "-n", "a=b;c", "$HOME", "'\"", NULL}, 1,
                   NULL);
  } else if (!strcmp(name, "odd-words")) {
    spawn_and_hear(MPI_COMM_WORLD, self, (char*[]){name, "", " a\\b ", "one\ntwo", NULL}, 1, NULL);
  } else if (!strcmp(name, "multiple")) {
    spawn_two_programs();
  } else if (!strcmp(name, "each")) {
    spawn_and_hear(MPI_COMM_SELF, self, plain, 1, NULL);
  } else if (!strcmp(name, "name")) {
    spawn_and_meet_by_name(plain);
  } else if (!strncmp(name, "child-", 6) || !strncmp(name, "parent-", 7)) {
    REQUIRE(spawn(MPI_COMM_WORLD, self, (char*[]){"end", *name == 'c' ? name + 6 : "wait", NULL}, 1,
                  NULL, &children) == MPI_SUCCESS);
    MPI_Barrier(children);
    end_as(*name == 'p' && rank == 0 ? name + 7 : "wait");
  } else if (!strncmp(name, "program=", 8)) {
    spawn_and_hear(MPI_COMM_WORLD, value, (char*[]){"program", NULL}, 1, NULL);
  } else if (!strncmp(name, "path=", 5)) {
    spawn_and_hear(MPI_COMM_WORLD, strrchr(self, '/') + 1, (char*[]){"path", NULL}, 1, name);
  } else if (!strncmp(name, "count=", 6)) {
    spawn_and_hear(MPI_COMM_WORLD, self, (char*[]){"count", NULL}, atoi(value), NULL);
  } else if (!strncmp(name, "time=", 5)) {
    const double start = MPI_Wtime();
    REQUIRE(spawn(MPI_COMM_WORLD, self, plain, atoi(value), NULL, &children) == MPI_SUCCESS);
    dprintf(1, "0 %f\n", MPI_Wtime() - start);
    hear(&children);
  } else if (*value) {
    spawn_and_hear(MPI_COMM_WORLD, self, (char*[]){*name == 'h' ? "host" : "wdir", NULL}, 1, name);
  } else {
    spawn_and_hear(MPI_COMM_WORLD, self, plain, 1, NULL);
  }
}

int main(int argc, char** argv) {
  MPI_Comm parent;
  MPI_Init(&argc, &argv);
  self = argv[0];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) return be_child(parent, argv + 1);
  for (int index = 1; index < argc; ++index) act(argv[index]);
  return MPI_Finalize();
}
