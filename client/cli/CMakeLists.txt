allot_room(allot_cli allot_client allot_sim allot_slurm PkgConfig::SMARTCOLS Threads::Threads)

add_executable(allot main.c)
target_link_libraries(allot PRIVATE allot_cli)

add_subdirectory(completions)
add_subdirectory(kept)
add_subdirectory(manual)
