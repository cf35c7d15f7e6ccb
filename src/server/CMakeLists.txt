allot_room(allot_server allot_config allot_core allot_policy allot_wire allot_storage allot_raft
           allot_http PkgConfig::XXHASH)

add_executable(allot-server main.c)
target_link_libraries(allot-server PRIVATE allot_server)
