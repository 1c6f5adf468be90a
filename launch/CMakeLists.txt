add_library(launch STATIC
  allocation.cpp
  bridged_environment.cpp
  host_list.cpp
  hub_call.cpp
  ledger.cpp
  logbook.cpp
  settings.cpp
  site_options.cpp
  step.cpp
  ticket.cpp
  unchecked.cpp)
target_link_libraries(launch PUBLIC base report)
