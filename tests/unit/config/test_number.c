#include "base/units.h"
#include "config/number.h"
#include "tests/unit/unit.h"

static void test_spellings(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t thousandths;
    } cases[] = {
        {"0", 0},
        {"12.5", 12500},
        {"12,5", 12500},
        {"+3", 3000},
        {".5", 500},
        {"0,125", 125},
        {"1.000", 1000},
        {"1000,125", 1000125},
        {"1 234", 1234000},
        {"1\u202f234,5", 1234500},
        {"1'234.5", 1234500},
        {"1,234.5", 1234500},
        {"1.234,5", 1234500},
        {"1,234,567", 1234567000},
        {"1.234.567", 1234567000},
        {"1.25E+1", 12500},
        {"5e-3", 5},
        {"0.6666666666666666", 667},
        {"007", 7000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        int64_t value = -1;
        if (!number_parse(cases[i].text, THOUSAND, false, &value, NULL, &error))
            fail_msg("%s", error.message);
        assert_int_equal(value, cases[i].thousandths);
    }
}

static void test_percentages(void **state)
{
    (void)state;
    struct error error;
    int64_t value;
    bool is_percent;
    assert_true(number_parse("12,5\u00a0%", THOUSAND, true, &value, &is_percent, &error));
    assert_true(is_percent);
    assert_int_equal(value, 12500);
    assert_false(number_parse("12%", THOUSAND, true, &value, NULL, &error));
}

static void test_refusals(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1,000", "ambiguous"},      {"12.500", "ambiguous"}, {"-1", "negative"},
        {"\u22121", "negative"},     {"", "empty"},           {"-", "not a number"},
        {"1,2,3", "not a number"},   {"1 2", "not a number"}, {"1.5.", "not a number"},
        {"12 GPUs", "not a number"}, {"e5", "not a number"},  {"1e", "not a number"},
        {"NaN", "not a number"},     {"1e30", "too large"},   {"0.0001", "smallest step"},
    };
    struct error error;
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(number_parse(cases[i][0], THOUSAND, true, &value, NULL, &error));
        assert_contains(error.message, cases[i][1]);
    }
    assert_false(number_parse("2.5", 1, false, &value, NULL, &error));
    assert_contains(error.message, "not a whole number");
    assert_true(number_parse("2.00", 1, false, &value, NULL, &error));
    assert_int_equal(value, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_percentages),
        cmocka_unit_test(test_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
