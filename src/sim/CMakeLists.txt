allot_room(allot_sim allot_config allot_core allot_policy m)
