/* Stands between its MPI and hwloc, and saves what the MPI is given as PREFIX.RANK.
 * Usage: mpi_hardware PREFIX */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include <dlfcn.h>
#include <hwloc.h>
#include <mpi.h>

#include "finalize_workaround.h"
#include "report.h"

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static char* xml;
static char binding[4096];

int hwloc_topology_load(hwloc_topology_t topology) {
  const int result = NEXT(hwloc_topology_load)(topology);
  int size = 0;
  if (result != 0 || xml) return result;
  hwloc_bitmap_t cpus = NEXT(hwloc_bitmap_alloc)();
  REQUIRE(NEXT(hwloc_topology_export_xmlbuffer)(topology, &xml, &size, 0) == 0);
  REQUIRE(NEXT(hwloc_get_cpubind)(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0);
  NEXT(hwloc_bitmap_list_snprintf)(binding, sizeof binding, cpus);
  return 0;
}

int main(int argc, char** argv) {
  char path[4096];
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  REQUIRE(argc == 2 && xml);
  snprintf(path, sizeof path, "%s.%d", argv[1], rank);
  FILE* file = fopen(path, "w");
  REQUIRE(file && fprintf(file, "%sbound to %s\n", xml, binding) > 0 && fclose(file) == 0);
  return MPI_Finalize();
}
