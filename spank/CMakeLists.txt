add_subdirectory(watcher)

add_executable(mpi-check-launcher
  launcher/agent_link.cpp launcher/host_side.cpp
  launcher/main.cpp launcher/passage.cpp launcher/task.cpp)
target_link_libraries(mpi-check-launcher PRIVATE watcher)
target_link_options(mpi-check-launcher PRIVATE -static)
install_private(mpi-check-launcher .)

add_library(srun_input STATIC plugin/multi_prog.cpp plugin/srun_options.cpp)
target_link_libraries(srun_input PUBLIC launch)

if(Slurm_FOUND)
  add_library(spank_mpi_check MODULE plugin/dispatch.cpp plugin/hub_keeper.cpp
              plugin/missing_type.cpp plugin/node.cpp plugin/submit.cpp)
  target_include_directories(spank_mpi_check SYSTEM PRIVATE ${Slurm_INCLUDE_DIR})
  target_link_libraries(spank_mpi_check PRIVATE srun_input ${CMAKE_DL_LIBS})
  # It stays loaded, to set srun's exit code at the very end.
  target_link_options(spank_mpi_check PRIVATE LINKER:-z,nodelete)
  set_target_properties(spank_mpi_check PROPERTIES PREFIX "")
  link_as_guest(spank_mpi_check ${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
  install_private(spank_mpi_check .)
  install_with_paths(FILES mpi-check.conf ${CMAKE_INSTALL_DATADIR}/mpi-check)
endif()
