#pragma once
#include <fcntl.h>
#include <mpi.h>

#include "report.h"

/* MPICH 4.0 on UCX's TCP can hang in MPI_Finalize under any launcher: a rank that is done blocks in
 * PMI while a peer still needs an answer from it. That cannot happen if every rank needs an answer
 * from every other, and none enters MPI_Finalize while another is in an MPI call. So all pairs
 * talk, and then the ranks meet outside MPI, on a file that all nodes see. */
static inline void leave_mpi_together(void) {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION / 100000 == 400
  char path[] = "/var/tmp/mpi-check-hello.XXXXXX";
  int rank = 0;
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) close(mkstemp(path));
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
  const int file = open(path, O_WRONLY | O_APPEND);
  char* letters = calloc(2, size);
  MPI_Alltoall(letters, 1, MPI_CHAR, letters + size, 1, MPI_CHAR, MPI_COMM_WORLD);
  free(letters);
  if (rank == 0) unlink(path);
  REQUIRE(write(file, "x", 1) == 1);
  while (lseek(file, 0, SEEK_END) < size) usleep(1000);
#endif
}
