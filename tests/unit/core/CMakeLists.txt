allot_unit_tests(allot_server allot_client)
allot_parts(play)
allot_parts(trial)
target_sources(core_support PRIVATE ../../support/allowance_model.c)
