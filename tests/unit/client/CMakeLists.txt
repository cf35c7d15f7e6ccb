allot_unit_tests(allot_cli)
