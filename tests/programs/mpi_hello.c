/* Prints one line for each rank: its world, a reduction, and the ranks that share its node.
 *
 * With the arguments ACTION RANK FILE, that task prints "ready", waits for the file, and acts:
 * before MPI_Init with exit, quit (exit 0), kill or go; after it with abort or crash. */
#include <mpi.h>
#include <signal.h>
#include <string.h>

#include "finalize_workaround.h"
#include "report.h"

static int cue(char** argv, const char* action) {
  if (!argv[1] || !argv[2] || !argv[3] || strcmp(argv[1], action) != 0) return 0;
  const char* task = task_number();
  if (!task || strcmp(argv[2], task) != 0) return 0;
  REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
  while (access(argv[3], F_OK) != 0) usleep(10000);
  return 1;
}

int main(int argc, char** argv) {
  if (cue(argv, "exit")) return 5;
  if (cue(argv, "quit")) return 0;
  if (cue(argv, "kill")) raise(SIGKILL);
  cue(argv, "go");
  MPI_Init(&argc, &argv);
  if (cue(argv, "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (cue(argv, "crash")) raise(SIGKILL);
  int rank = 0;
  int size = 0;
  int sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

  MPI_Comm node;
  int neighbours[most_neighbours];
  int count = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &count);
  MPI_Allgather(&rank, 1, MPI_INT, neighbours, 1, MPI_INT, node);
  MPI_Comm_free(&node);

  int* appnum = NULL;
  int has_appnum = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &has_appnum);
  print_world(rank, size, sum, neighbours, count, has_appnum ? *appnum : -1);

  MPI_Finalize();
  return 0;
}
