#include "tests/unit/unit.h"

#include "base/dice.h"
#include "wire/codec.h"
#include "wire/entry.h"
#include "wire/messages.h"
#include "wire/peer.h"
#include "wire/views.h"

static const struct schema *const wire_schemas[] = {
    &receipt_schema,       &cluster_init_schema,   &cluster_settings_schema,
    &user_add_schema,      &node_add_schema,       &pool_set_schema,
    &budget_weight_schema, &budget_set_schema,     &launch_schema,
    &submit_schema,        &cancel_schema,         &node_join_schema,
    &report_schema,        &node_report_schema,    &node_drain_schema,
    &node_lost_schema,     &victim_schema,         &place_schema,
    &stop_schema,          &promise_schema,        &entry_command_schema,
    &entry_schema,         &message_schema,        &assignment_schema,
    &welcome_schema,       &stream_request_schema, &stream_dial_schema,
    &stream_data_schema,   &peer_status_schema,    &peer_message_schema,
    &jobs_query_schema,    &job_summary_schema,    &jobs_page_schema,
    &job_query_schema,     &attempt_view_schema,   &job_view_schema,
    &budgets_query_schema, &budget_view_schema,    &budgets_view_schema,
    &pool_view_schema,     &pools_view_schema,     &node_view_schema,
    &nodes_view_schema,    &replica_view_schema,   &cluster_view_schema,
    &ledger_query_schema,  &ledger_page_schema,    &why_view_schema,
};

struct sample {
    int64_t number;
    const char *text;
    struct digest digest;
    const struct sample *children;
    size_t n_children;
    double real;
    struct bytes bytes;
    int64_t padding[16]; /* Makes an empty child cost far more memory than input. */
};

static const struct schema sample_schema;
static const struct field sample_fields[] = {
    FIELD(1, sample, number), FIELD(2, sample, text),
    FIELD(3, sample, digest), LIST(4, sample, children, .schema = &sample_schema),
    FIELD(5, sample, real),   FIELD(6, sample, bytes),
};
static SCHEMA(sample);

static struct arena arena;
static struct error error;
static struct sample sample;

#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

static bool decode(struct bytes data, enum codec_mode mode)
{
    return codec_decode(data, &sample_schema, mode, &sample, &arena, &error);
}

static void expect_malformed(struct bytes data, const char *why)
{
    assert_false(decode(data, CODEC_STRICT));
    assert_int_equal(error.code, ERROR_MALFORMED);
    assert_contains(error.message, why);
}

static void fill(const struct schema *schema, void *object, struct dice *dice);

static void fill_item(const struct field *field, void *item, struct dice *dice)
{
    uint64_t bits = dice_roll(dice);
    char *text = arena_printf(&arena, "%0*d", (int)(bits % 300), 1);
    switch (field->type) {
    case FIELD_INT:
        *(int64_t *)item = (int64_t)bits >> dice_between(dice, 0, 63);
        break;
    case FIELD_BOOL:
        *(bool *)item = bits & 1;
        break;
    case FIELD_REAL:
        *(double *)item = (double)bits / 7;
        break;
    case FIELD_TEXT:
        *(char **)item = text;
        break;
    case FIELD_BYTES:
        *(struct bytes *)item = (struct bytes){(const uint8_t *)text, strlen(text) + 1};
        break;
    case FIELD_DIGEST:
        *(struct digest *)item = digest_of(bytes_of_text(text));
        break;
    case FIELD_STRUCT:
        fill(field->schema, item, dice);
        break;
    }
}

static void fill(const struct schema *schema, void *object, struct dice *dice)
{
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        size_t count = (size_t)dice_between(dice, 0, field->is_list ? 3 : 1);
        size_t size = field_item_size(field);
        char *items = (char *)object + field->offset;
        if (field->is_list)
            field_set_list(field, object, items = arena_alloc(&arena, count * size), count);
        for (size_t j = 0; j < count; j++)
            fill_item(field, items + j * size, dice);
    }
}

static void expect_equal(const struct schema *schema, const void *a, const void *b)
{
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        size_t count, other_count, size = field_item_size(field);
        const char *x = field_items(field, a, &count), *y = field_items(field, b, &other_count);
        assert_int_equal(count, other_count);
        for (; count--; x += size, y += size) {
            if (field->type == FIELD_STRUCT)
                expect_equal(field->schema, x, y);
            else if (field->type == FIELD_TEXT)
                assert_string_equal(*(char *const *)x ? *(char *const *)x : "", *(char *const *)y);
            else if (field->type == FIELD_BYTES)
                assert_false(bytes_compare(*(const struct bytes *)x, *(const struct bytes *)y));
            else
                assert_memory_equal(x, y, size);
        }
    }
}

static void expect_well_formed(const struct schema *schema)
{
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        if (field->number <= (i ? schema->fields[i - 1].number : 0))
            fail_msg("the number of %s.%s does not rise", schema->name, field->name);
        if ((field->type == FIELD_STRUCT) != (field->schema != NULL))
            fail_msg("%s.%s has a type that the codec does not know", schema->name, field->name);
        if (field->schema)
            expect_well_formed(field->schema);
    }
}

static void every_schema_has_rising_numbers(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(wire_schemas); i++)
        expect_well_formed(wire_schemas[i]);
}

/* What is cut short is refused, and what is scrambled is at least not a crash. */
static void every_schema_round_trips_and_survives_damage(void **state)
{
    (void)state;
    struct dice dice = {1};
    struct buffer bytes = {0};
    for (size_t round = 0; round < 50 * COUNT_OF(wire_schemas); round++) {
        const struct schema *schema = wire_schemas[round % COUNT_OF(wire_schemas)];
        void *given = arena_alloc(&arena, schema->size), *read = arena_alloc(&arena, schema->size);
        fill(schema, given, &dice);
        bytes.size = 0;
        codec_encode(&bytes, schema, given);
        assert_true(codec_decode(buffer_bytes(&bytes), schema, CODEC_STRICT, read, &arena, &error));
        expect_equal(schema, given, read);

        size_t at = (size_t)dice_between(&dice, 0, (int64_t)bytes.size - 1);
        if (at)
            assert_false(codec_decode((struct bytes){bytes.data, at}, schema, CODEC_STRICT, read,
                                      &arena, &error));
        bytes.data[at] = (uint8_t)dice_roll(&dice);
        if (!codec_decode(buffer_bytes(&bytes), schema, CODEC_LENIENT, read, &arena, &error))
            assert_int_equal(error.code, ERROR_MALFORMED);
        arena_reset(&arena);
    }
    buffer_close(&bytes);
}

static void the_encoding_is_a_map_without_zeros(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    codec_encode(&bytes, &sample_schema, &(struct sample){.number = -1, .text = "hi"});
    assert_false(bytes_compare(buffer_bytes(&bytes), LITERAL("\x82\x01\xff\x02\xa2hi")));
    buffer_close(&bytes);

    sample.number = 5;
    assert_true(decode(LITERAL(""), CODEC_STRICT));
    assert_int_equal(sample.number, 0);
    assert_string_equal(sample.text, "");
}

/* Other languages' libraries choose other widths than msgpack-c does. */
static void every_width_of_a_value_is_read(void **state)
{
    (void)state;
    const struct bytes fives[] = {
        LITERAL("\x81\x01\xcc\x05"),       LITERAL("\x81\x01\xcd\0\x05"),
        LITERAL("\x81\x01\xce\0\0\0\x05"), LITERAL("\x81\x01\xcf\0\0\0\0\0\0\0\x05"),
        LITERAL("\x81\x01\xd0\x05"),       LITERAL("\x81\x01\xd3\0\0\0\0\0\0\0\x05"),
        LITERAL("\xde\0\x01\xd0\x01\x05"), LITERAL("\xdf\0\0\0\x01\x01\x05")};
    for (size_t i = 0; i < COUNT_OF(fives); i++) {
        assert_true(decode(fives[i], CODEC_STRICT));
        assert_int_equal(sample.number, 5);
    }
    assert_true(decode(LITERAL("\x84\x01\xd2\xff\xff\xff\xfe\x02\xdb\0\0\0\x01x"
                               "\x04\xdd\0\0\0\x01\x80\x05\xca\x3f\xc0\0\0"),
                       CODEC_STRICT));
    assert_int_equal(sample.number, -2);
    assert_string_equal(sample.text, "x");
    assert_string_equal(sample.children[0].text, "");
    assert_true(sample.real == 1.5);
}

static void declared_lengths_are_not_trusted(void **state)
{
    (void)state;
    expect_malformed(LITERAL("\xdd\xff\xff\xff\xff"), "cut-short");
    expect_malformed(LITERAL("\xdf\xff\xff\xff\xff"), "cut-short");
    expect_malformed(LITERAL("\x81\x02\xdb\xff\xff\xff\xffx"), "cut-short");
    expect_malformed(LITERAL("\x81\x06\xc6\xff\xff"), "cut-short");
    expect_malformed(LITERAL("\xc1"), "invalid");
    expect_malformed(LITERAL("\x80\x80"), "stray");

    struct buffer bytes = {0};
    buffer_add(&bytes, "\x81\x04\xdc\xff\xff", 5);
    for (int i = 0; i < 0xffff; i++)
        buffer_add_byte(&bytes, 0x80);
    expect_malformed(buffer_bytes(&bytes), "too many");
    buffer_close(&bytes);
}

static void depth_is_bounded(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    for (int depth = 0; depth < CODEC_DEPTH_MAX; depth += 2)
        buffer_add(&bytes, "\x81\x04\x91", 3);
    buffer_add_byte(&bytes, 0x80);
    assert_true(decode(buffer_bytes(&bytes), CODEC_STRICT));
    bytes.size--;
    buffer_add(&bytes, "\x81\x01\x01", 3);
    expect_malformed(buffer_bytes(&bytes), "deep");
    buffer_close(&bytes);
}

static void wrong_types_are_refused(void **state)
{
    (void)state;
    expect_malformed(LITERAL("\x90"), "not a msgpack map");
    expect_malformed(LITERAL("\x81\xa1x\x01"), "not a field number");
    expect_malformed(LITERAL("\x81\x01\xa1x"), "\"number\"");
    expect_malformed(LITERAL("\x81\x01\xcf\x80\0\0\0\0\0\0\0"), "\"number\"");
    expect_malformed(LITERAL("\x81\x02\xa2x\0"), "\"text\"");
    expect_malformed(LITERAL("\x81\x03\xc4\x01x"), "\"digest\"");
    expect_malformed(LITERAL("\x81\x04\x80"), "not a list");
}

static void an_unknown_field_is_refused_or_skipped(void **state)
{
    (void)state;
    struct bytes newer = LITERAL("\x82\x01\x07\x63\x92\x01\x02");
    expect_malformed(newer, "field 99");
    assert_true(decode(newer, CODEC_LENIENT));
    assert_int_equal(sample.number, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schema_has_rising_numbers),
        cmocka_unit_test(every_schema_round_trips_and_survives_damage),
        cmocka_unit_test(the_encoding_is_a_map_without_zeros),
        cmocka_unit_test(every_width_of_a_value_is_read),
        cmocka_unit_test(declared_lengths_are_not_trusted),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(wrong_types_are_refused),
        cmocka_unit_test(an_unknown_field_is_refused_or_skipped),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_close(&arena);
    return failures;
}
