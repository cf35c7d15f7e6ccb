allot_unit_tests(allot_executor)
# The rig runs the real program, which is also the shim.
target_compile_definitions(executor_support PRIVATE EXECUTOR_PATH="$<TARGET_FILE:allot-executor>")
add_dependencies(executor_support allot-executor)
