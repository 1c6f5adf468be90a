find_package(Boost REQUIRED CONFIG COMPONENTS unit_test_framework)

add_executable(unit_tests unit/base_test.cpp unit/check_test.cpp unit/exchange_test.cpp
               unit/loop_test.cpp unit/main.cpp unit/wire_test.cpp)
target_link_libraries(unit_tests PRIVATE io check rules srun_input store wire
                      Boost::unit_test_framework)
add_test(NAME unit COMMAND unit_tests)

add_executable(simulation benchmark/simulation.cpp)
target_link_libraries(simulation PRIVATE exchange store fmt::fmt-header-only)

# Every compiler builds the target; running it needs clang and -fsanitize=fuzzer-no-link.
add_library(fuzz_target OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz_target PUBLIC check rules srun_input wire)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_target)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # Compared addresses, timed reloads and reruns for leaks would make two runs with one seed differ.
  # Leaks are still reported at exit.
  add_test(NAME fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run.sh $<TARGET_FILE:fuzzer>
           -seed=1 -runs=200000 -use_cmp=0 -reload=0 -detect_leaks=0)
endif()
