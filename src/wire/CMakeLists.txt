# Of the core, this uses only the commands and the vocabulary.
allot_room(allot_wire allot_base allot_core PkgConfig::MSGPACK PkgConfig::SSL PkgConfig::UV)
