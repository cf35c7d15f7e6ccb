/* What people type and read: durations, numbers, names and JSON. */
#include <float.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/unit/unit.h"

static void test_durations_in_every_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {{"0", 0},       {"90s", 90},          {"15m", 900},
                 {"8H", 28800},  {"1h30m", 5400},      {"1.5h", 5400},
                 {"7d", 604800}, {"36:00:05", 129605}, {"2-01:02:03", 176523},
                 {"2000ms", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t ms = -1, again = -1;
        assert_true(parse_duration(cases[i].text, &ms, &error));
        assert_int_equal(ms, cases[i].seconds * SECOND_MS);
        assert_true(parse_duration(show_duration(ms).text, &again, &error));
        assert_int_equal(again, ms);
    }
}

static void test_bad_durations_are_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"15", "ambiguous"},
        {"", "not a duration"},
        {"-5m", "not a duration"},
        {"30m1h", "not a duration"},
        {"1h1h", "not a duration"},
        {"1h30", "not a duration"},
        {"10:00", "not a duration"},
        {"0:60:00", "not a duration"},
        {"1-24:00:00", "not a duration"},
        {"999999999999999999d", "over the limit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t ms;
        assert_false(parse_duration(cases[i][0], &ms, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void test_decimals_and_sizes_are_exact(void **state)
{
    (void)state;
    struct error error;
    int64_t value = 0;
    assert_true(parse_decimal("12.000001", MILLION, &value, &error));
    assert_string_equal(show_decimal(value, MILLION).text, "12.000001");
    assert_false(parse_decimal("0.0005", THOUSAND, &value, &error));
    assert_false(parse_decimal("999999999999999999", MILLION, &value, &error));
    assert_true(parse_memory("1.5GiB", &value, &error));
    assert_int_equal(value, 1536);
    assert_false(parse_memory("512", &value, &error));
    assert_string_equal(show_decimal(INT64_MIN, 1).text, "-9223372036854775808");
}

static void test_hostile_text_stays_text(void **state)
{
    (void)state;
    static const char hostile[] = "caf\xc3\xa9\x1b[2J\"\\\n\xff\xe2\x80\xae";
    struct buffer out = {0};
    assert_false(text_is_printable(hostile));
    assert_false(text_is_printable("\xc0\xaf"));
    assert_true(text_is_printable("caf\xc3\xa9"));
    text_escape(&out, hostile);
    assert_string_equal(buffer_text(&out), "caf\xc3\xa9\\x1b[2J\"\\\\n\\xff\\xe2\\x80\\xae");
    out.size = 0;
    json_write_text(&out, hostile);
    assert_string_equal(buffer_text(&out),
                        "\"caf\xc3\xa9\\u001b[2J\\\"\\\\\\u000a\\ufffd\xe2\x80\xae\"");
    buffer_close(&out);
}

struct sample {
    double value;
};

static const struct field sample_fields[] = {FIELD(1, sample, value)};
static SCHEMA(sample);

static void test_the_largest_number_can_be_read_back(void **state)
{
    (void)state;
    struct buffer out = {0};
    json_write_object(&out, &sample_schema, &(struct sample){-DBL_MAX});
    assert_string_equal(buffer_text(&out), "{\"value\":-1.7976931348623157e+308}");
    buffer_close(&out);
}

static void test_only_a_near_name_is_suggested(void **state)
{
    (void)state;
    struct nearest typo = {.word = "vsiion"}, stranger = {.word = "x"};
    static const char *const names[] = {"y", "version", "vision", "speech"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        nearest_offer(&typo, names[i]);
        nearest_offer(&stranger, names[i]);
    }
    assert_string_equal(typo.best, "vision");
    assert_null(stranger.best);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_in_every_spelling),
        cmocka_unit_test(test_bad_durations_are_refused_with_the_cause),
        cmocka_unit_test(test_decimals_and_sizes_are_exact),
        cmocka_unit_test(test_hostile_text_stays_text),
        cmocka_unit_test(test_the_largest_number_can_be_read_back),
        cmocka_unit_test(test_only_a_near_name_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
