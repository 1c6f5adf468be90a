add_library(wire STATIC wire/mapping.cpp wire/message.cpp wire/session.cpp wire/spawn_reader.cpp
            wire/summary.cpp)
add_library(store STATIC store/table.cpp)
add_library(exchange STATIC exchange/link.cpp exchange/roster.cpp)
foreach(part wire store exchange)
  target_link_libraries(${part} PUBLIC launch)
endforeach()

add_library(rules STATIC
  rules/ending.cpp
  rules/family/family.cpp
  rules/family/family_links.cpp
  rules/family/placement.cpp
  rules/hub/ballot.cpp
  rules/hub/collectives.cpp
  rules/hub/departures.cpp
  rules/hub/hub.cpp
  rules/hub/voice.cpp
  rules/hub/watch.cpp
  rules/node/admission.cpp
  rules/node/brood.cpp
  rules/node/node.cpp
  rules/node/node_family.cpp
  rules/node/node_link.cpp
  rules/node/node_world.cpp
  rules/node/offshoot.cpp
  rules/node/sessions.cpp
  rules/wording.cpp)
target_link_libraries(rules PUBLIC exchange fmt::fmt-header-only)

add_library(shim_client OBJECT lib/client.cpp lib/connection.cpp lib/spawn.cpp wire/message.cpp)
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

add_library(io STATIC io/channel.cpp io/doorway.cpp io/loop.cpp io/worker.cpp)
target_link_libraries(io PUBLIC launch PkgConfig::libevent)

add_library(hub_server STATIC hub/server.cpp)
target_link_libraries(hub_server PUBLIC io rules)

add_executable(mpi-check-hub hub/main.cpp)
target_link_libraries(mpi-check-hub PRIVATE hub_server)

add_executable(mpi-check-agent
  agent/agent.cpp
  agent/bridge.cpp
  agent/inspector.cpp
  agent/links/feed.cpp
  agent/links/hub_link.cpp
  agent/links/meeting.cpp
  agent/links/node_port.cpp
  agent/links/uplink.cpp
  agent/main.cpp
  agent/services/wire_service.cpp
  agent/services/wire_world.cpp
  agent/socket_hooks.cpp
  agent/spawn/heritage.cpp
  agent/spawn/order.cpp
  agent/spawn/spawner.cpp
  agent/tasks.cpp
  agent/topology/topology.cpp
  agent/topology/view.cpp)
target_link_libraries(mpi-check-agent PRIVATE check hub_server store wire PkgConfig::hwloc
                      ${CMAKE_DL_LIBS})
if(TARGET PkgConfig::PMIx)
  target_sources(mpi-check-agent PRIVATE
    agent/services/pmix/door.cpp
    agent/services/pmix/dynamics.cpp
    agent/services/pmix/fetcher.cpp
    agent/services/pmix/interpreter.cpp
    agent/services/pmix/job.cpp
    agent/services/pmix/kin.cpp
    agent/services/pmix/names.cpp
    agent/services/pmix/service.cpp)
  target_link_libraries(mpi-check-agent PRIVATE PkgConfig::PMIx)
else()
  target_sources(mpi-check-agent PRIVATE agent/services/no_pmix.cpp)
endif()
target_link_options(mpi-check-agent PRIVATE
                    LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/agent/socket_hooks.list)

add_executable(mpi-check-topology topology/main.cpp)
target_include_directories(mpi-check-topology SYSTEM PRIVATE ${hwloc_INCLUDE_DIRS})
target_link_libraries(mpi-check-topology PRIVATE ${CMAKE_DL_LIBS})

foreach(program mpi-check-hub mpi-check-agent mpi-check-topology)
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc)
  # They get no LD_LIBRARY_PATH, so they must remember where a site's own libraries are.
  set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install_private(${program} .)
endforeach()
