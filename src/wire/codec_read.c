/* Reads msgpack straight into structs. msgpack-c's unpacker builds a tree first, which doubles the
 * time, and allocates for whatever lengths the bytes declare. */
#include <string.h>

#include "wire/codec.h"

/* A list of structs may take this many bytes of memory for each byte of input, past a fixed start.
 */
enum { EXPANSION_MAX = 64, EXPANSION_FREE_BYTES = 64 * 1024 };

enum shape { INVALID, NIL, BOOLEAN, UNSIGNED, SIGNED, SINGLE, DOUBLE, STRING, BINARY, ARRAY, MAP };

/* The start of a value. The number is the value itself, its bytes, its items or its pairs. */
struct head {
    enum shape shape;
    uint64_t number;
};

/* For a first byte from 0xc0 to 0xdf: how many bytes hold the number. Extensions are invalid. */
static const struct layout {
    uint8_t shape, bytes;
} layouts[32] = {
    [0x00] = {NIL, 0},      [0x02] = {BOOLEAN, 0},  [0x03] = {BOOLEAN, 0},  [0x04] = {BINARY, 1},
    [0x05] = {BINARY, 2},   [0x06] = {BINARY, 4},   [0x0a] = {SINGLE, 4},   [0x0b] = {DOUBLE, 8},
    [0x0c] = {UNSIGNED, 1}, [0x0d] = {UNSIGNED, 2}, [0x0e] = {UNSIGNED, 4}, [0x0f] = {UNSIGNED, 8},
    [0x10] = {SIGNED, 1},   [0x11] = {SIGNED, 2},   [0x12] = {SIGNED, 4},   [0x13] = {SIGNED, 8},
    [0x19] = {STRING, 1},   [0x1a] = {STRING, 2},   [0x1b] = {STRING, 4},   [0x1c] = {ARRAY, 2},
    [0x1d] = {ARRAY, 4},    [0x1e] = {MAP, 2},      [0x1f] = {MAP, 4},
};

struct reader {
    const uint8_t *start, *at, *end;
    enum codec_mode mode;
    size_t memory_left;
    struct arena *arena;
    struct error *error;
};

static size_t bytes_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static struct head read_long_head(struct reader *reader, uint8_t first)
{
    struct layout layout = layouts[first - 0xc0];
    if (layout.bytes > bytes_left(reader))
        return (struct head){0};
    bool is_negative = layout.shape == SIGNED && *reader->at & 0x80;
    uint64_t number = is_negative ? UINT64_MAX : first == 0xc3;
    for (int i = 0; i < layout.bytes; i++)
        number = number << 8 | reader->at[i];
    reader->at += layout.bytes;
    return (struct head){layout.shape == SIGNED && !is_negative ? UNSIGNED : layout.shape, number};
}

/* A length is believed only if that many bytes are left. SIGNED is for numbers below 0. */
static inline bool read_head(struct reader *reader, int depth, struct head *head)
{
    const uint8_t *start = reader->at;
    uint8_t first = bytes_left(reader) ? *reader->at++ : 0xc1;
    if (first < 0x80) {
        *head = (struct head){UNSIGNED, first};
        return true;
    }
    if (first < 0xa0)
        *head = (struct head){first < 0x90 ? MAP : ARRAY, first & 15};
    else if (first < 0xc0)
        *head = (struct head){STRING, first & 31};
    else if (first < 0xe0)
        *head = read_long_head(reader, first);
    else
        *head = (struct head){SIGNED, first | ~UINT64_C(0xff)};
    if (!head->shape || (head->shape >= STRING && head->number > bytes_left(reader)))
        return FAIL(reader->error, ERROR_MALFORMED, "invalid or cut-short msgpack at byte %td",
                    start - reader->start);
    return head->shape < ARRAY || !head->number || depth < CODEC_DEPTH_MAX ||
           FAIL(reader->error, ERROR_MALFORMED, "msgpack nested over %d deep", CODEC_DEPTH_MAX);
}

static bool skip_value(struct reader *reader, int depth)
{
    struct head head;
    if (!read_head(reader, depth, &head))
        return false;
    if (head.shape == STRING || head.shape == BINARY)
        reader->at += head.number;
    for (uint64_t i = 0; head.shape >= ARRAY && i < head.number * (head.shape == MAP ? 2 : 1); i++)
        if (!skip_value(reader, depth + 1))
            return false;
    return true;
}

static double real_of(struct head head)
{
    union {
        uint64_t bits;
        double value;
    } wide = {head.number};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)head.number};
    return head.shape == DOUBLE ? wide.value : narrow.value;
}

static bool read_struct(struct reader *reader, int depth, const struct schema *schema,
                        void *object);

static bool read_item(struct reader *reader, int depth, const struct field *field, void *item)
{
    if (field->type == FIELD_STRUCT)
        return read_struct(reader, depth, field->schema, item);
    struct head head;
    if (!read_head(reader, depth, &head))
        return false;
    const uint8_t *body = reader->at;
    if (head.shape == STRING || head.shape == BINARY)
        reader->at += head.number;
    if (field->type == FIELD_INT &&
        (head.shape == SIGNED || (head.shape == UNSIGNED && head.number <= INT64_MAX)))
        *(int64_t *)item = (int64_t)head.number;
    else if (field->type == FIELD_BOOL && head.shape == BOOLEAN)
        *(bool *)item = head.number;
    else if (field->type == FIELD_REAL && (head.shape == SINGLE || head.shape == DOUBLE))
        *(double *)item = real_of(head);
    else if (field->type == FIELD_TEXT && head.shape == STRING && !memchr(body, 0, head.number))
        *(char **)item = arena_copy(reader->arena, body, head.number);
    else if (field->type == FIELD_BYTES && head.shape == BINARY)
        *(struct bytes *)item = (struct bytes){body, head.number};
    else if (field->type == FIELD_DIGEST && head.shape == BINARY && head.number == DIGEST_BYTES)
        memcpy(item, body, DIGEST_BYTES);
    else
        return FAIL(reader->error, ERROR_MALFORMED, "the field \"%s\" has the wrong type",
                    field->name);
    return true;
}

static void fill_absent_text(const struct schema *schema, void *object)
{
    for (uint64_t left = schema_owners(schema); left;) {
        const struct field *field = schema_take_field(schema, &left);
        if (field->type == FIELD_TEXT && !field->is_list)
            *(const char **)((char *)object + field->offset) = "";
        else if (field->type == FIELD_STRUCT && !field->is_list)
            fill_absent_text(field->schema, (char *)object + field->offset);
    }
}

static bool read_list(struct reader *reader, int depth, const struct field *field, void *object)
{
    struct head head;
    if (!read_head(reader, depth, &head))
        return false;
    if (head.shape != ARRAY)
        return FAIL(reader->error, ERROR_MALFORMED, "the field \"%s\" is not a list", field->name);
    size_t count = head.number, size = field_item_size(field);
    if (count * size > reader->memory_left)
        return FAIL(reader->error, ERROR_MALFORMED, "the list \"%s\" has too many empty items",
                    field->name);
    reader->memory_left -= count * size;
    char *items = arena_alloc(reader->arena, count * size);
    field_set_list(field, object, items, count);
    for (size_t i = 0; i < count; i++) {
        if (field->type == FIELD_STRUCT)
            fill_absent_text(field->schema, items + i * size);
        if (!read_item(reader, depth + 1, field, items + i * size))
            return false;
    }
    return true;
}

/* Keys usually come in rising order, so the search starts after the last match. */
static const struct field *find_field(const struct schema *schema, uint64_t number, size_t *from)
{
    for (size_t tried = 0; tried < schema->n_fields; tried++) {
        const struct field *field = &schema->fields[*from];
        *from = *from + 1 == schema->n_fields ? 0 : *from + 1;
        if (field->number == number)
            return field;
    }
    return NULL;
}

static bool read_struct(struct reader *reader, int depth, const struct schema *schema, void *object)
{
    struct head map, key;
    if (!read_head(reader, depth, &map))
        return false;
    if (map.shape != MAP)
        return FAIL(reader->error, ERROR_MALFORMED, "the %s is not a msgpack map", schema->name);
    size_t from = 0;
    for (uint64_t i = 0; i < map.number; i++) {
        if (!read_head(reader, depth + 1, &key))
            return false;
        if (key.shape != UNSIGNED)
            return FAIL(reader->error, ERROR_MALFORMED, "a key of the %s is not a field number",
                        schema->name);
        const struct field *field = find_field(schema, key.number, &from);
        if (!field && reader->mode == CODEC_STRICT)
            return FAIL(reader->error, ERROR_MALFORMED,
                        "the %s has field %" PRIu64 ", which Allot " ALLOT_VERSION " does not know",
                        schema->name, key.number);
        if (!(!field ? skip_value(reader, depth + 1)
              : field->is_list
                  ? read_list(reader, depth + 1, field, object)
                  : read_item(reader, depth + 1, field, (char *)object + field->offset)))
            return false;
    }
    return true;
}

static bool check_end(const struct reader *reader)
{
    return !bytes_left(reader) || FAIL(reader->error, ERROR_MALFORMED,
                                       "%zu stray bytes after the msgpack", bytes_left(reader));
}

bool codec_decode(struct bytes data, const struct schema *schema, enum codec_mode mode,
                  void *object, struct arena *arena, struct error *error)
{
    if (schema->size) {
        memset(object, 0, schema->size);
        fill_absent_text(schema, object);
    }
    if (!data.size)
        return true;
    struct reader reader = {data.data,
                            data.data,
                            data.data + data.size,
                            mode,
                            EXPANSION_FREE_BYTES + EXPANSION_MAX * data.size,
                            arena,
                            error};
    if (read_struct(&reader, 0, schema, object))
        return check_end(&reader);
    /* If it is not msgpack at all, that says more than the first field that did not fit. */
    reader.at = reader.start;
    if (skip_value(&reader, 0))
        check_end(&reader);
    return false;
}
