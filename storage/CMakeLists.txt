allot_room(allot_storage allot_base PkgConfig::LMDB Threads::Threads)
