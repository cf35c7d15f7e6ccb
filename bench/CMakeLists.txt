add_executable(allot-load load.c load_allot.c load_etcd.c)
target_link_libraries(allot-load PRIVATE liballot allot_wire)

add_executable(allot-history history.c)
target_link_libraries(allot-history PRIVATE allot_server)

add_executable(allot-fleet fleet.c fleet_node.c)
target_link_libraries(allot-fleet PRIVATE allot_client allot_executor Threads::Threads)
add_executable(allot-fill fill.c)
target_link_libraries(allot-fill PRIVATE allot_client)
add_executable(allot-slow-sync slow_sync.c)
target_link_libraries(allot-slow-sync PRIVATE allot_base)

add_executable(allot-census census.c)
target_link_libraries(allot-census PRIVATE allot_core PkgConfig::LMDB)
add_executable(allot-pass pass.c pass_estate.c)
target_link_libraries(allot-pass PRIVATE allot_policy)
add_executable(allot-flood flood.c)
target_link_libraries(allot-flood PRIVATE allot_client)
