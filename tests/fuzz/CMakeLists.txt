add_library(fuzz_support OBJECT fuzz.c mutate.c roundtrip.c)
target_link_libraries(fuzz_support PUBLIC allot_wire PkgConfig::JANSSON)

# fuzz_target(NAME SOURCE... LIBRARIES ROOM...): the program fuzz_NAME, from fuzz_NAME.c.
function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" LIBRARIES)
  add_executable(fuzz_${name} fuzz_${name}.c ${given_UNPARSED_ARGUMENTS})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support test_log ${given_LIBRARIES})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

fuzz_target(frames LIBRARIES allot_raft)
fuzz_target(commands rig.c LIBRARIES allot_server allot_cli)
fuzz_target(stored LIBRARIES allot_executor allot_raft)
fuzz_target(config LIBRARIES allot_config)
fuzz_target(tables LIBRARIES allot_sim allot_slurm)
fuzz_target(text slurm_text.c LIBRARIES allot_cli)
fuzz_target(http LIBRARIES allot_http)
