add_library(memory_disk STATIC support/memory_disk.c)
target_link_libraries(memory_disk PUBLIC allot_storage)
# An object, so that it replaces base/log.c in a program that has both.
add_library(test_log OBJECT support/log.c)
target_link_libraries(test_log PRIVATE allot_base)

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(dst)

# What is not built is still listed, so that the linter has its flags.
if(ALLOT_FUZZ)
  add_subdirectory(fuzz)
else()
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
# tests/e2e/test_gpus.py builds these.
add_library(nvml_sources OBJECT EXCLUDE_FROM_ALL nvml/check_header.c nvml/stand_in.c)
