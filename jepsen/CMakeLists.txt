add_executable(allot-recorded-job native/job.c)
add_library(driver MODULE native/driver.c)
target_link_libraries(driver PRIVATE allot_client)
add_library(bad-disk MODULE native/bad_disk.c)
target_include_directories(bad-disk PRIVATE ${LMDB_INCLUDE_DIRS})
target_link_libraries(bad-disk PRIVATE ${CMAKE_DL_LIBS})

# The product's own objects, with some calls between them diverted by the linker.
add_executable(allot-server-planted ${PROJECT_SOURCE_DIR}/src/server/main.c native/plants.c)
target_link_libraries(allot-server-planted PRIVATE allot_server)
foreach(symbol proposer_add_command proposer_add_read mdb_env_open fdatasync request_recall submit_apply)
  target_link_options(allot-server-planted PRIVATE LINKER:--wrap=${symbol})
endforeach()

set_target_properties(allot-recorded-job driver bad-disk allot-server-planted PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
