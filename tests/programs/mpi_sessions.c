/* Makes communicators of all ranks, of the even and the odd ones, and between those halves, without
 * MPI_Init. Each rank prints the sum of the ranks in each. */
#include <mpi.h>

#include "report.h"

static int sum_in(MPI_Comm* comm, int rank) {
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, *comm);
  MPI_Comm_free(comm);
  return sum;
}

int main(void) {
  int rank = 0, size = 0;
  MPI_Session session;
  MPI_Group all, halves[2];
  MPI_Comm whole, half, across;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  MPI_Group_size(all, &size);
  for (int odd = 0; odd < 2; ++odd) {
    int range[1][3] = {{odd, size - 1, 2}};
    MPI_Group_range_incl(all, 1, range, &halves[odd]);
  }
  MPI_Comm_create_from_group(all, "whole", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &whole);
  MPI_Comm_create_from_group(halves[rank % 2], rank % 2 ? "odd" : "even", MPI_INFO_NULL,
                             MPI_ERRORS_ARE_FATAL, &half);
  MPI_Intercomm_create_from_groups(halves[rank % 2], 0, halves[1 - rank % 2], 0, "across",
                                   MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &across);
  const int in_whole = sum_in(&whole, rank), in_half = sum_in(&half, rank);
  printf("%d got %d %d %d\n", rank, in_whole, in_half, sum_in(&across, rank));
  MPI_Group_free(&all);
  MPI_Group_free(&halves[0]);
  MPI_Group_free(&halves[1]);
  return MPI_Session_finalize(&session);
}
