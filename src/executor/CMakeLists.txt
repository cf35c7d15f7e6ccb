allot_room(allot_executor allot_base allot_config allot_wire)
add_executable(allot-executor main.c)
target_link_libraries(allot-executor PRIVATE allot_executor)
# Bound lazily, a symbol would be looked up again in each shim and in each job's first process.
target_link_options(allot-executor PRIVATE LINKER:-z,now)
