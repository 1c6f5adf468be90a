add_library(watcher STATIC judge.cpp process_tree.cpp sighting.cpp start.cpp watcher.cpp)
target_link_libraries(watcher PUBLIC check)
