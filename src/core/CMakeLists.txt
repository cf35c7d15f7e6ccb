allot_room(allot_core allot_base)
