// Everything that mpi-check can tell a user. docs/findings.md explains each.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mpicheck {

// Each row is a kind and its ID, which users and logs see and which never changes.
#define MPI_CHECK_KINDS(ROW)                       \
  /* About PMI. */                                 \
  ROW(PmiMismatch, "pmi-mismatch")                 \
  ROW(IntelPmiLibrary, "intel-pmi-library")        \
  ROW(IntelLayout, "intel-layout")                 \
  ROW(RankMap, "rank-map")                         \
  ROW(PmixSecurity, "pmix-security")               \
  ROW(PmixStore, "pmix-store")                     \
  ROW(PmixFence, "pmix-fence")                     \
  ROW(PmixRace, "pmix-race")                       \
  ROW(MissingType, "missing-type")                 \
  ROW(SlurmSpawn, "slurm-spawn")                   \
  ROW(PmixServices, "pmix-services")               \
  ROW(AppNumber, "app-number")                     \
  ROW(LibpmiRelease, "libpmi-release")             \
  ROW(StalePmiVariables, "stale-pmi-variables")    \
  ROW(NvshmemBootstrap, "nvshmem-bootstrap")       \
  ROW(PreloadPmi, "preload-pmi")                   \
  ROW(NestedLauncher, "nested-launcher")           \
  ROW(WrongLauncher, "wrong-launcher")             \
  /* About a program. */                           \
  ROW(TwoMpis, "two-mpis")                         \
  ROW(WrongMpi, "wrong-mpi")                       \
  ROW(SymbolClash, "symbol-clash")                 \
  ROW(DuplicateSymbols, "duplicate-symbols")       \
  ROW(MissingLibrary, "missing-library")           \
  ROW(BadLibrary, "bad-library")                   \
  ROW(BadInterpreter, "bad-interpreter")           \
  ROW(ForeignArchitecture, "foreign-architecture") \
  ROW(BadProgram, "bad-program")                   \
  ROW(LibrariesUnknown, "libraries-unknown")       \
  ROW(FabricProvider, "fabric-provider")           \
  ROW(MpiComponent, "mpi-component")               \
  ROW(PreloadUnloadable, "preload-unloadable")     \
  ROW(PreloadMpi, "preload-mpi")                   \
  ROW(PreloadBeforeAsan, "preload-before-asan")    \
  ROW(NoHome, "no-home")                           \
  ROW(MemoryBinding, "memory-binding")             \
  /* About a node. */                              \
  ROW(ShmSpace, "shm-space")                       \
  ROW(LockedMemory, "locked-memory")               \
  ROW(ShmUnusable, "shm-unusable")                 \
  ROW(PluginRelease, "plugin-release")             \
  ROW(PluginUnloadable, "plugin-unloadable")       \
  ROW(PlugstackLine, "plugstack-line")             \
  ROW(PluginNotEnabled, "plugin-not-enabled")      \
  ROW(MpiPlugin, "mpi-plugin")                     \
  ROW(NoLibpmi, "no-libpmi")                       \
  ROW(PrologScript, "prolog-script")               \
  ROW(Topology, "topology")                        \
  ROW(NoSlurmConf, "no-slurm-conf")                \
  /* From a running step. */                       \
  ROW(Abort, "abort")                              \
  ROW(RankEnded, "rank-ended")                     \
  ROW(RankLeft, "rank-left")                       \
  ROW(Waiting, "waiting")                          \
  ROW(NodeLost, "node-lost")                       \
  ROW(SplitWorld, "split-world")                   \
  ROW(MixedFlavors, "mixed-flavors")               \
  ROW(SecondProcess, "second-process")             \
  ROW(NotServed, "not-served")                     \
  ROW(Spawn, "spawn")                              \
  ROW(BadRequest, "bad-request")                   \
  ROW(BadSetting, "bad-setting")                   \
  ROW(BridgeFailed, "bridge-failed")               \
  ROW(NoServer, "no-server")                       \
  ROW(Unchecked, "unchecked")

#define MPI_CHECK_KIND_NAME(name, id) name,
enum class Kind : uint8_t { MPI_CHECK_KINDS(MPI_CHECK_KIND_NAME) };
#undef MPI_CHECK_KIND_NAME

std::string_view id_of(Kind kind);
std::optional<Kind> kind_with_id(std::string_view id);

}  // namespace mpicheck
