/* The odd ranks make a communicator of their own, and then the file that the argument names. The
 * others make none: rank 0 closes its session at once, and the rest when that file is there. */
#include <mpi.h>

#include "report.h"

int main(int argc, char** argv) {
  int rank = 0, size = 0, sum = 0;
  MPI_Session session;
  MPI_Group all, odd;
  MPI_Comm comm;
  REQUIRE(argc == 2);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  MPI_Group_size(all, &size);
  if (rank % 2 == 0) {
    while (rank > 0 && access(argv[1], F_OK) != 0) usleep(10000);
    MPI_Group_free(&all);
    return MPI_Session_finalize(&session);
  }
  int range[1][3] = {{1, size - 1, 2}};
  MPI_Group_range_incl(all, 1, range, &odd);
  MPI_Comm_create_from_group(odd, "odd", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  printf("%d got %d\n", rank, sum);
  REQUIRE(fclose(fopen(argv[1], "w")) == 0);
  MPI_Comm_free(&comm);
  MPI_Group_free(&odd);
  MPI_Group_free(&all);
  return MPI_Session_finalize(&session);
}
