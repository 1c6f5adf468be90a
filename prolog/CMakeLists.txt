add_executable(mpi-check
  validator/inspect/container.cpp
  validator/inspect/describe.cpp
  validator/inspect/inspect.cpp
  validator/inspect/judgement.cpp
  validator/inspect/launch_judgement.cpp
  validator/inspect/script.cpp
  validator/inspect/survey.cpp
  validator/main.cpp
  validator/node.cpp
  validator/node_checks.cpp
  validator/prolog.cpp
  validator/report/entry.cpp
  validator/report/report.cpp
  validator/run.cpp)
target_link_libraries(mpi-check PRIVATE check CLI11::CLI11)
target_link_options(mpi-check PRIVATE -static)
set_source_files_properties(validator/main.cpp PROPERTIES COMPILE_DEFINITIONS
  "MPI_CHECK_VERSION=\"${PROJECT_VERSION}\";MPI_CHECK_BUILT_FOR=\"${built_for}\";MPI_CHECK_PRIVATE_FROM_BIN=\"${private_from_bin}\"")
set_target_properties(mpi-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${built_bin_dir})
add_dependencies(product mpi-check)
install(TARGETS mpi-check)

foreach(script prolog.sh srun-prolog.sh task-prolog.sh)
  install_with_paths(PROGRAMS scripts/${script} ${CMAKE_INSTALL_DATADIR}/mpi-check)
endforeach()
install_with_paths(FILES scripts/mpi_check.nhc ${CMAKE_INSTALL_DATADIR}/mpi-check)
