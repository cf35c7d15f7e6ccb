allot_room(allot_client allot_config allot_wire Threads::Threads)
target_include_directories(allot_client PUBLIC include)

# liballot.so exports only what include/allot.h declares. It is never unloaded, since a name lookup
# that it abandoned may still be running.
add_library(liballot SHARED allot.c)
target_link_libraries(liballot PRIVATE allot_client)
target_include_directories(liballot INTERFACE include)
target_link_options(liballot PRIVATE LINKER:-z,nodelete)
set_target_properties(liballot PROPERTIES OUTPUT_NAME allot VERSION ${PROJECT_VERSION} SOVERSION 0)

add_subdirectory(cli)
