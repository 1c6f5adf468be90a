/* The odd ranks make a communicator of their own, and then the file that the first argument names.
 * Of the others, rank 0 ends at once and the rest wait for that file. They never call MPI, unless
 * there is a second argument: then they open and close a session. */
#include <mpi.h>

#include "report.h"

int main(int argc, char** argv) {
  const int rank = atoi(getenv(getenv("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK"));
  int size = 0, sum = 0;
  MPI_Session session;
  MPI_Group all, odd;
  MPI_Comm comm;
  if (rank % 2 == 1 || argc > 2) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  if (rank % 2 == 0) {
    while (rank > 0 && access(argv[1], F_OK) != 0) usleep(10000);
    return argc > 2 ? MPI_Session_finalize(&session) : 0;
  }
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_size(all, &size);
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
