/* MPICH 4.0 on UCX's TCP can hang in MPI_Finalize under any launcher: a rank that has disconnected
 * blocks in a PMI barrier while a peer's disconnect still needs an answer from it. This takes the
 * place of UCX's function, so the endpoints close with the worker, after that barrier. */
#pragma once
#include <mpi.h>
#include <stddef.h>

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION / 100000 == 400
void* ucp_disconnect_nb(void* endpoint) {
  (void)endpoint;
  return NULL;
}
#endif
