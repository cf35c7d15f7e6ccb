allot_room(allot_raft allot_storage allot_wire PkgConfig::RAFT)
