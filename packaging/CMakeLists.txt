install(FILES man/mpi-check.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion/mpi-check.bash RENAME mpi-check
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
if(Slurm_FOUND)
  install(FILES man/spank_mpi_check.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
endif()
