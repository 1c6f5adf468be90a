# Sites build this with their own system's tools, as RHEL 8's GCC 8 and CMake 3.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A unity build takes less than half the time, and its programs are smaller.
option(CMAKE_UNITY_BUILD "Compile the files of each library or program together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # smaller starts sooner

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections
                    -fdata-sections $<$<BOOL:${MPI_CHECK_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lstdc++fs")  # GCC 8 keeps std::filesystem apart.
endif()

# The parts find one another by relative paths, so the build tree mirrors the installed one.
set(private_dir ${CMAKE_INSTALL_LIBDIR}/mpi-check)
file(RELATIVE_PATH private_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/mpi-check)
set(built_bin_dir ${PROJECT_BINARY_DIR}/stage/bin)
get_filename_component(built_private_dir ${built_bin_dir}/${private_from_bin} ABSOLUTE)

add_custom_target(product)  # what is installed, without the tests

function(install_private target folder)
  add_dependencies(product ${target})
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${built_private_dir}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${built_private_dir}/${folder})
  install(TARGETS ${target} DESTINATION ${private_dir}/${folder})
endfunction()

# For code that is loaded into other people's processes: no C++ runtime, and only these exports.
function(link_as_guest target export_list)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--version-script=${export_list})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${export_list})
endfunction()

# Installs a file with @VALIDATOR@ and @PLUGIN@ filled in. That happens at install time, since
# `cmake --install --prefix` can still change them.
function(install_with_paths kind source folder)
  set(filled ${CMAKE_CURRENT_BINARY_DIR}/filled/${source})
  install(CODE "
    get_filename_component(VALIDATOR \"${CMAKE_INSTALL_BINDIR}/mpi-check\" ABSOLUTE
                           BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
    get_filename_component(PLUGIN \"${private_dir}/spank_mpi_check.so\" ABSOLUTE
                           BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${source}\" \"${filled}\" @ONLY)")
  install(${kind} ${filled} DESTINATION ${folder})
endfunction()
