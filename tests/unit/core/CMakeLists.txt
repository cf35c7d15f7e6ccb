allot_unit_tests(allot_server allot_client)
allot_parts(play)
allot_parts(trial)
