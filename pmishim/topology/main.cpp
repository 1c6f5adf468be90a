// mpi-check-topology LIBRARY FOR: prints the node's hardware as that libhwloc finds it, in XML.
// It links no hwloc of its own, so that the ranks get what their own library would have found.
#include <dlfcn.h>
#include <hwloc.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

namespace {

// The library's function of a name and type that our header gives.
#define OF_LIBRARY(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_DEFAULT, #name))

// With `for_anyone` it keeps what MPICH leaves out, and a reader's own filters do the rest.
bool print_topology(bool for_anyone) {
  const auto version = OF_LIBRARY(hwloc_get_api_version);
  if (!version || version() >> 16 != HWLOC_API_VERSION >> 16) return false;
  hwloc_topology_t topology = nullptr;
  if (OF_LIBRARY(hwloc_topology_init)(&topology) != 0) return false;
  if (for_anyone) {
    OF_LIBRARY(hwloc_topology_set_flags)(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
    OF_LIBRARY(hwloc_topology_set_all_types_filter)(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  OF_LIBRARY(hwloc_topology_set_io_types_filter)(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
  char* xml = nullptr;
  int size = 0;
  return OF_LIBRARY(hwloc_topology_load)(topology) == 0 &&
         OF_LIBRARY(hwloc_topology_export_xmlbuffer)(topology, &xml, &size, 0) == 0 &&
         fputs(xml, stdout) >= 0 && fflush(stdout) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("mpi-check: this is an internal part; see mpi-check --help\n", stderr);
    return 2;
  }
  // Its plugins look for its symbols. Unloading them would only take time.
  const bool loaded = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL) != nullptr;
  _exit(loaded && print_topology(argv[2] == std::string_view("anyone")) ? 0 : 1);
}
