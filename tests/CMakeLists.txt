find_package(Boost REQUIRED CONFIG COMPONENTS unit_test_framework)

add_executable(unit_tests unit/base_test.cpp unit/batch_test.cpp unit/check_test.cpp unit/exchange_test.cpp
               unit/launch_test.cpp unit/loop_test.cpp unit/main.cpp unit/port_test.cpp
               unit/container_test.cpp unit/family_test.cpp unit/farm_test.cpp unit/shell_test.cpp
               unit/wire_test.cpp)
target_link_libraries(unit_tests PRIVATE io check rules srun_input store wire
                      Boost::unit_test_framework)
# main.cpp must include Boost.Test by itself, and the rest have names that clash with other tests'.
set_source_files_properties(unit/main.cpp unit/port_test.cpp unit/shell_test.cpp unit/wire_test.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit COMMAND unit_tests)

add_executable(schedules simulation/health.cpp simulation/host.cpp simulation/main.cpp
               simulation/network.cpp simulation/oracle.cpp simulation/programs.cpp
               simulation/scenario.cpp)
target_link_libraries(schedules PRIVATE rules)
# It goes wherever the unit tests go, but has no threads to check.
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  add_dependencies(unit_tests schedules)
  set(MPI_CHECK_SCHEDULES 10000 CACHE STRING "How many schedules the simulation runs")
  add_test(NAME unit_schedules COMMAND schedules ${MPI_CHECK_SCHEDULES})
endif()

add_executable(simulation benchmark/simulation.cpp)
target_link_libraries(simulation PRIVATE rules store)

add_executable(hub_load benchmark/hub_load.cpp)
target_link_libraries(hub_load PRIVATE exchange io fmt::fmt-header-only)

# Every compiler builds the target; running it needs clang and -fsanitize=fuzzer-no-link.
add_library(fuzz_target OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz_target PUBLIC check rules srun_input wire)
add_library(script_fuzz_target OBJECT fuzz/scripts.cpp)
target_link_libraries(script_fuzz_target PUBLIC check)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_target)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # Compared addresses, timed reloads and reruns for leaks would make two runs with one seed differ.
  # Leaks are still reported at exit.
  add_test(NAME fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run.sh $<TARGET_FILE:fuzzer>
           -seed=1 -runs=200000 -use_cmp=0 -reload=0 -detect_leaks=0)

  add_executable(script_fuzzer)
  target_link_libraries(script_fuzzer PRIVATE script_fuzz_target)
  target_link_options(script_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzer script_fuzzer)
  add_test(NAME fuzz_scripts COMMAND script_fuzzer -seed=1 -runs=3000 -use_cmp=0 -detect_leaks=0
           -max_len=512 -verbosity=0 -print_funcs=0
           -seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/fuzz/script.txt)
endif()
