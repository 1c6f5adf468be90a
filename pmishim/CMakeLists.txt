add_library(wire STATIC wire/mapping.cpp wire/message.cpp wire/session.cpp)
add_library(store STATIC store/table.cpp)
add_library(exchange STATIC exchange/all_gather.cpp exchange/roster.cpp)
foreach(part wire store exchange)
  target_link_libraries(${part} PUBLIC base)
endforeach()

add_library(shim_client OBJECT lib/client.cpp lib/connection.cpp wire/message.cpp)
target_compile_options(shim_client PUBLIC -fno-exceptions)
# Slurm and Flux use the soname .0; PMIx 3 and pmi-shim use .1.
foreach(api pmi pmi2)
  add_library(${api}_api OBJECT lib/lib${api}.cpp)
  target_link_libraries(${api}_api PRIVATE shim_client)
  foreach(version 0 1)
    set(library ${api}_${version})
    add_library(${library} SHARED)
    target_link_libraries(${library} PRIVATE ${api}_api shim_client Threads::Threads)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ${api} SUFFIX .so.${version})
    target_link_options(${library} PRIVATE LINKER:-z,defs)
    link_as_guest(${library} ${CMAKE_CURRENT_SOURCE_DIR}/lib/exports.map)
    install_private(${library} shim)
  endforeach()
  # HPE MPT opens the bare name.
  file(MAKE_DIRECTORY ${built_private_dir}/shim)
  file(CREATE_LINK lib${api}.so.0 ${built_private_dir}/shim/lib${api}.so SYMBOLIC)
  install(FILES ${built_private_dir}/shim/lib${api}.so DESTINATION ${private_dir}/shim)
endforeach()

add_library(agent_io STATIC agent/io/channel.cpp agent/io/loop.cpp agent/io/tcp.cpp)
target_link_libraries(agent_io PUBLIC base PkgConfig::libevent Threads::Threads)

add_executable(mpi-check-agent
  agent/agent.cpp
  agent/bridge.cpp
  agent/inspector.cpp
  agent/io/socket_guard.cpp
  agent/main.cpp
  agent/mesh/mesh.cpp
  agent/mesh/slurm_service.cpp
  agent/mesh/team.cpp
  agent/ranks.cpp
  agent/services/name_service.cpp
  agent/services/pmix_job.cpp
  agent/services/pmix_service.cpp
  agent/services/wire_service.cpp
  agent/watchdog.cpp)
target_link_libraries(mpi-check-agent PRIVATE agent_io check exchange store wire PkgConfig::PMIx
                      PkgConfig::hwloc ${CMAKE_DL_LIBS})
target_link_options(mpi-check-agent PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/agent/io/socket_guard.list)
# The agent gets no LD_LIBRARY_PATH, so it must remember where a site's own PMIx is.
set_target_properties(mpi-check-agent PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install_private(mpi-check-agent .)
