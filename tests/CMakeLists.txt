add_library(memory_disk STATIC support/memory_disk.c)
target_link_libraries(memory_disk PUBLIC allot_storage)

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(dst)
