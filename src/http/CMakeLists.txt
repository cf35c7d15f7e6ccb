allot_room(allot_http allot_config allot_core allot_wire allot_dashboard PkgConfig::MICROHTTPD
           PkgConfig::JANSSON Threads::Threads m)
