add_library(report STATIC kind.cpp render.cpp)
target_link_libraries(report PUBLIC base)
