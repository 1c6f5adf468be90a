add_library(launch STATIC
  bridged_environment.cpp
  site_options.cpp
  step.cpp
  ticket.cpp)
target_link_libraries(launch PUBLIC base)
