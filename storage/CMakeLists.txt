allot_room(allot_storage allot_base PkgConfig::LMDB PkgConfig::XXHASH Threads::Threads)
