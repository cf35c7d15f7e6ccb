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
# The property tests' pools are too small for some of the policy's shortcuts.
add_test(NAME pass_shortcuts COMMAND allot-pass 256 30 3000 1 15 200 checks)
add_test(NAME pass_shortcuts_with_limits
         COMMAND allot-pass 1024 120 3000 1 10 200 checks labels limits)
add_test(NAME pass_shortcuts_with_features
         COMMAND allot-pass 256 20 1500 1 10 100 checks guarantees limits labels sharing bookings)
add_executable(allot-flood flood.c)
target_link_libraries(allot-flood PRIVATE allot_client)
