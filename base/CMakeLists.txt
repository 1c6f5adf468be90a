add_library(base STATIC
  environment.cpp
  local_socket.cpp
  process.cpp
  search_path.cpp
  socket_owner.cpp
  system.cpp
  tcp.cpp
  text.cpp)
target_link_libraries(base PUBLIC Threads::Threads)
