# Finds Slurm's headers, under Slurm_ROOT if that is set. Only the plugin needs them.
# Sets Slurm_INCLUDE_DIR, Slurm_PREFIX and Slurm_VERSION.
if(Slurm_ROOT OR DEFINED ENV{Slurm_ROOT})
  # Never fall back to another Slurm's headers: its plugin would not load.
  find_path(Slurm_INCLUDE_DIR slurm/spank.h PATHS ${Slurm_ROOT} ENV Slurm_ROOT
            PATH_SUFFIXES include NO_DEFAULT_PATH)
  if(NOT Slurm_INCLUDE_DIR)
    message(FATAL_ERROR "No include/slurm/spank.h under Slurm_ROOT")
  endif()
else()
  find_path(Slurm_INCLUDE_DIR slurm/spank.h)
endif()

if(Slurm_INCLUDE_DIR)
  get_filename_component(Slurm_PREFIX ${Slurm_INCLUDE_DIR} DIRECTORY)
  file(STRINGS ${Slurm_INCLUDE_DIR}/slurm/slurm_version.h line REGEX "define SLURM_VERSION_NUMBER")
  string(REGEX MATCH "0x[0-9a-fA-F]+" number "${line}")
  math(EXPR major "${number} >> 16")
  math(EXPR minor "(${number} >> 8) & 255")
  math(EXPR micro "${number} & 255")
  if(minor LESS 10)
    set(minor 0${minor})
  endif()
  set(Slurm_VERSION ${major}.${minor}.${micro})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Slurm REQUIRED_VARS Slurm_INCLUDE_DIR VERSION_VAR Slurm_VERSION)
