add_library(base STATIC
  bridged_environment.cpp
  environment.cpp
  local_socket.cpp
  process.cpp
  search_path.cpp
  site_options.cpp
  step.cpp
  system.cpp
  text.cpp
  ticket.cpp)
