add_library(base STATIC
  environment.cpp
  local_socket.cpp
  process.cpp
  search_path.cpp
  system.cpp
  text.cpp)
