allot_room(allot_executor allot_base allot_config allot_wire)
add_executable(allot-executor main.c)
target_link_libraries(allot-executor PRIVATE allot_executor)
