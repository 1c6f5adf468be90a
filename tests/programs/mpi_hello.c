/* Prints one line for each rank: its world, a reduction, and the ranks that share its node.
 * Arguments make one rank misbehave: ACTION RANK, where ACTION is abort or crash. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

static void misbehave(const char* action) {
  if (strcmp(action, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 42);
  if (strcmp(action, "crash") == 0) raise(SIGSEGV);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  int sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 2 && atoi(argv[2]) == rank) misbehave(argv[1]);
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
