/* The even ranks publish a port and accept; the odd ones look it up and connect. Each prints the
 * sum of the other half's ranks. */
#include <mpi.h>

#include "finalize_workaround.h"
#include "report.h"

int main(int argc, char** argv) {
  int rank = 0, sum = 0;
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm half, both;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  if (rank == 0) {
    REQUIRE(MPI_Open_port(MPI_INFO_NULL, port) == MPI_SUCCESS);
    REQUIRE(MPI_Publish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank % 2 == 0) {
    REQUIRE(MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &both) == MPI_SUCCESS);
  } else {
    REQUIRE(MPI_Lookup_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
    usleep(100000); /* so that the other half waits */
    REQUIRE(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &both) == MPI_SUCCESS);
  }
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, both);
  REQUIRE(MPI_Comm_disconnect(&both) == MPI_SUCCESS);
  if (rank == 0) REQUIRE(MPI_Unpublish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  REQUIRE(MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS);
  printf("%d got %d\n", rank, sum);
  MPI_Comm_free(&half);
  return MPI_Finalize();
}
