add_library(check STATIC
  assessment.cpp
  batch/calls.cpp
  batch/launches.cpp
  batch/options.cpp
  batch/own_launcher.cpp
  batch/variables.cpp
  elf/elf_file.cpp
  facts.cpp
  farm.cpp
  families/evidence.cpp
  families/families.cpp
  families/hpe_mpt.cpp
  families/intel_mpi.cpp
  families/mpich.cpp
  families/nvshmem.cpp
  families/open_mpi.cpp
  families/pmi_client.cpp
  findings/fabric.cpp
  findings/libpmi_release.cpp
  findings/nested_launcher.cpp
  findings/no_home.cpp
  findings/node_resources.cpp
  findings/pmi_mismatch.cpp
  findings/pmix_modules.cpp
  findings/preload.cpp
  findings/rank_layout.cpp
  findings/server_faults.cpp
  findings/stale_variables.cpp
  findings/symbol_clash.cpp
  findings/two_mpis.cpp
  findings/unloadable.cpp
  json.cpp
  log.cpp
  offer.cpp
  plan.cpp
  pmi.cpp
  program/behind.cpp
  program/container.cpp
  program/container_signs.cpp
  program/image.cpp
  program/listing.cpp
  program/python.cpp
  program/python_farm.cpp
  program/python_paths.cpp
  program/python_source.cpp
  program/serial.cpp
  program/shell.cpp
  program/shell_farm.cpp
  program/shell_wrapper.cpp
  program/target.cpp
  program/task_number.cpp
  program/triage.cpp
  program/wrappers.cpp
  site/node_facts.cpp
  site/plugstack.cpp
  site/slurm_conf.cpp
  site/slurm_files.cpp
  site/slurm_library.cpp
  situation.cpp)
target_link_libraries(check PUBLIC launch report fmt::fmt-header-only nlohmann_json::nlohmann_json)
# Every family gives its functions the same names.
set_source_files_properties(families/hpe_mpt.cpp families/intel_mpi.cpp families/mpich.cpp
  families/nvshmem.cpp families/open_mpi.cpp families/pmi_client.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(situation.cpp PROPERTIES COMPILE_DEFINITIONS
  "MPI_CHECK_PMIX_VERSION=\"$<$<TARGET_EXISTS:PkgConfig::PMIx>:${PMIx_VERSION}>\"")
set_source_files_properties(site/slurm_files.cpp PROPERTIES COMPILE_DEFINITIONS
  "MPI_CHECK_SLURM_PREFIX=\"${Slurm_PREFIX}\";MPI_CHECK_LIBRARY_ARCHITECTURE=\"${CMAKE_LIBRARY_ARCHITECTURE}\"")
