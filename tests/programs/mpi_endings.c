/* Prints "rank R of N", and ends the way real programs do. Usage: mpi_endings ENDING [SECONDS]
 *
 *   finalize      as it should
 *   fail          the last rank exits with 3 after MPI_Finalize
 *   abort         MPI_Abort with 3
 *   crash         the last rank dies of SIGSEGV; the others leave at the cue "go"
 *   hold          all wait for the cue "go"
 *   no-finalize   the others leave; rank 0 takes SECONDS to write its results
 *   checkpoint    on SIGUSR1 all exit with 85; rank 0 first takes SECONDS to save */
#include <mpi.h>
#include <signal.h>
#include <string.h>

#include "cues.h"
#include "finalize_workaround.h"

static volatile sig_atomic_t signals;

static void count(int number) {
  signals += number == SIGUSR1;
}

static void work(double seconds) {
  for (int tick = 0; tick < (int)(seconds * 100); ++tick) usleep(10000);
}

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  const char* ending = argv[1];
  const double seconds = argc > 2 ? atof(argv[2]) : 0;
  int rank = 0;
  int size = 0;
  signal(SIGUSR1, count);
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("rank %d of %d\n", rank, size);
  MPI_Barrier(MPI_COMM_WORLD);
  /* Nobody leaves while another is still in the barrier, where the MPI itself would notice. */
  give_cue("ready", rank);
  for (int peer = 0; peer < size; ++peer) await_cue("ready", peer);

  if (strcmp(ending, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (strcmp(ending, "hold") == 0) await_cue("go", 0);
  if (strcmp(ending, "crash") == 0) {
    signal(SIGSEGV, SIG_DFL);
    if (rank == size - 1) raise(SIGSEGV);
    await_cue("go", 0);
    printf("rank %d went on\n", rank);
    return 0;
  }
  if (strcmp(ending, "no-finalize") == 0) {
    if (rank != 0) return 0;
    work(seconds);
    puts("results written");
    return 0;
  }
  if (strcmp(ending, "checkpoint") == 0) {
    while (!signals) usleep(10000);
    if (rank == 0) work(seconds);
    printf("rank %d saved after %d signal\n", rank, (int)signals);
    return 85;
  }
  MPI_Finalize();
  return strcmp(ending, "fail") == 0 && rank == size - 1 ? 3 : 0;
}
