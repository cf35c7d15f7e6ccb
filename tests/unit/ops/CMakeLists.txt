allot_unit_tests(allot_server allot_cli)
target_link_options(test_ops_intake PRIVATE LINKER:--wrap=channel_pause)

# A server with a fault, for tests/e2e/test_drill.py.
add_executable(allot-server-forgetful ${PROJECT_SOURCE_DIR}/src/server/main.c
                                      ${PROJECT_SOURCE_DIR}/tests/e2e/harness/forgetful_server.c)
target_link_libraries(allot-server-forgetful PRIVATE allot_server)
target_link_options(allot-server-forgetful PRIVATE LINKER:--wrap=drill_canary_apply)
set_target_properties(allot-server-forgetful PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                        ${PROJECT_BINARY_DIR}/tests)
