allot_room(allot_base PkgConfig::CRYPTO Threads::Threads)
