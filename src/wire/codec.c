#include "wire/codec.h"

#include <string.h>

#include <msgpack.h>

/* A list of structs may take this many bytes of memory for each byte of input, past a fixed start.
 */
enum { EXPANSION_MAX = 64, EXPANSION_FREE_BYTES = 64 * 1024, ZONE_BYTES = 960 };

static int write_packed(void *out, const char *data, size_t size)
{
    buffer_add(out, data, size);
    return 0;
}

static void pack_struct(msgpack_packer *packer, const struct schema *schema, const void *object);

static void pack_item(msgpack_packer *packer, const struct field *field, const void *item)
{
    switch (field->type) {
    case FIELD_INT:
        msgpack_pack_int64(packer, *(const int64_t *)item);
        break;
    case FIELD_BOOL:
        (*(const bool *)item ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case FIELD_REAL:
        msgpack_pack_double(packer, *(const double *)item);
        break;
    case FIELD_TEXT: {
        struct bytes text = bytes_of_text(*(const char *const *)item);
        msgpack_pack_str_with_body(packer, text.data, text.size);
        break;
    }
    case FIELD_BYTES: {
        const struct bytes *bytes = item;
        msgpack_pack_bin_with_body(packer, bytes->data, bytes->size);
        break;
    }
    case FIELD_DIGEST:
        msgpack_pack_bin_with_body(packer, item, DIGEST_BYTES);
        break;
    case FIELD_STRUCT:
        pack_struct(packer, field->schema, item);
        break;
    }
}

static void pack_struct(msgpack_packer *packer, const struct schema *schema, const void *object)
{
    ALLOT_ASSERT(schema->n_fields <= 64);
    uint64_t present = 0;
    for (size_t i = 0; i < schema->n_fields; i++) {
        ALLOT_ASSERT(i == 0 || schema->fields[i - 1].number < schema->fields[i].number);
        present |= (uint64_t)!field_is_zero(&schema->fields[i], object) << i;
    }
    msgpack_pack_map(packer, (size_t)__builtin_popcountll(present));
    for (; present; present &= present - 1) {
        const struct field *field = &schema->fields[__builtin_ctzll(present)];
        size_t count, size = field_item_size(field);
        const char *items = field_items(field, object, &count);
        msgpack_pack_unsigned_int(packer, field->number);
        if (field->is_list)
            msgpack_pack_array(packer, count);
        for (size_t i = 0; i < count; i++)
            pack_item(packer, field, items + i * size);
    }
}

void codec_encode(struct buffer *out, const struct schema *schema, const void *object)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, write_packed);
    pack_struct(&packer, schema, object);
}

/* What follows the first byte of a msgpack value, for the bytes from 0xc0 to 0xdf. */
static const struct layout {
    bool valid;
    uint8_t fixed;        /* Bytes of payload. */
    uint8_t length_bytes; /* Bytes that hold a length. */
    uint8_t children;     /* Values for each unit of that length; 0 if it counts bytes. */
} layouts[32] = {
    [0x00] = {true, 0, 0, 0}, [0x02] = {true, 0, 0, 0}, [0x03] = {true, 0, 0, 0},
    [0x04] = {true, 0, 1, 0}, [0x05] = {true, 0, 2, 0}, [0x06] = {true, 0, 4, 0},
    [0x0a] = {true, 4, 0, 0}, [0x0b] = {true, 8, 0, 0}, [0x0c] = {true, 1, 0, 0},
    [0x0d] = {true, 2, 0, 0}, [0x0e] = {true, 4, 0, 0}, [0x0f] = {true, 8, 0, 0},
    [0x10] = {true, 1, 0, 0}, [0x11] = {true, 2, 0, 0}, [0x12] = {true, 4, 0, 0},
    [0x13] = {true, 8, 0, 0}, [0x19] = {true, 0, 1, 0}, [0x1a] = {true, 0, 2, 0},
    [0x1b] = {true, 0, 4, 0}, [0x1c] = {true, 0, 2, 1}, [0x1d] = {true, 0, 4, 1},
    [0x1e] = {true, 0, 2, 2}, [0x1f] = {true, 0, 4, 2},
};

/* Moves past one value's own bytes, and says how many values it contains. */
static bool skip_header(struct bytes data, size_t *at, uint64_t *children)
{
    uint8_t first = data.data[(*at)++];
    uint64_t payload = 0;
    *children = 0;
    if (first >= 0x80 && first < 0xa0) {
        *children = (uint64_t)(first & 15) * (first < 0x90 ? 2 : 1);
    } else if (first >= 0xa0 && first < 0xc0) {
        payload = first & 31;
    } else if (first >= 0xc0 && first < 0xe0) {
        const struct layout *layout = &layouts[first - 0xc0];
        if (!layout->valid || layout->length_bytes > data.size - *at)
            return false;
        uint64_t length = 0;
        for (int i = 0; i < layout->length_bytes; i++)
            length = length << 8 | data.data[(*at)++];
        *children = length * layout->children;
        payload = layout->children ? 0 : layout->fixed + length;
    }
    if (payload > data.size - *at)
        return false;
    *at += payload;
    return true;
}

/* msgpack-c allocates for the lengths that a value declares, so first see that they are all there.
 */
static bool check_lengths(struct bytes data, struct error *error)
{
    uint64_t open[CODEC_DEPTH_MAX + 1] = {1};
    size_t at = 0;
    for (int depth = 0; depth >= 0;) {
        if (!open[depth]) {
            depth--;
            continue;
        }
        open[depth]--;
        uint64_t children;
        size_t start = at;
        if (at == data.size || !skip_header(data, &at, &children))
            return FAIL(error, ERROR_MALFORMED, "invalid or cut-short msgpack at byte %zu", start);
        if (children && depth == CODEC_DEPTH_MAX)
            return FAIL(error, ERROR_MALFORMED, "msgpack nested over %d deep", CODEC_DEPTH_MAX);
        if (children)
            open[++depth] = children;
    }
    if (at != data.size)
        return FAIL(error, ERROR_MALFORMED, "%zu stray bytes after the msgpack", data.size - at);
    return true;
}

struct reader {
    enum codec_mode mode;
    size_t memory_left;
    struct arena *arena;
    struct error *error;
};

static bool read_struct(struct reader *reader, const msgpack_object *map,
                        const struct schema *schema, void *object);

static bool read_item(struct reader *reader, const msgpack_object *value, const struct field *field,
                      void *item)
{
    msgpack_object_type type = value->type;
    if (field->type == FIELD_STRUCT)
        return read_struct(reader, value, field->schema, item);
    if (field->type == FIELD_INT &&
        (type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
         (type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->via.u64 <= INT64_MAX)))
        *(int64_t *)item = value->via.i64;
    else if (field->type == FIELD_BOOL && type == MSGPACK_OBJECT_BOOLEAN)
        *(bool *)item = value->via.boolean;
    else if (field->type == FIELD_REAL &&
             (type == MSGPACK_OBJECT_FLOAT64 || type == MSGPACK_OBJECT_FLOAT32))
        *(double *)item = value->via.f64;
    else if (field->type == FIELD_TEXT && type == MSGPACK_OBJECT_STR &&
             !(value->via.str.size && memchr(value->via.str.ptr, 0, value->via.str.size)))
        *(char **)item = arena_copy(reader->arena, value->via.str.ptr, value->via.str.size);
    else if (field->type == FIELD_BYTES && type == MSGPACK_OBJECT_BIN)
        *(struct bytes *)item =
            (struct bytes){(const uint8_t *)value->via.bin.ptr, value->via.bin.size};
    else if (field->type == FIELD_DIGEST && type == MSGPACK_OBJECT_BIN &&
             value->via.bin.size == DIGEST_BYTES)
        memcpy(item, value->via.bin.ptr, DIGEST_BYTES);
    else
        return FAIL(reader->error, ERROR_MALFORMED, "the field \"%s\" has the wrong type",
                    field->name);
    return true;
}

static bool read_field(struct reader *reader, const msgpack_object *value,
                       const struct field *field, void *object)
{
    if (!field->is_list)
        return read_item(reader, value, field, (char *)object + field->offset);
    if (value->type != MSGPACK_OBJECT_ARRAY)
        return FAIL(reader->error, ERROR_MALFORMED, "the field \"%s\" is not a list", field->name);
    size_t count = value->via.array.size, size = field_item_size(field);
    if (count * size > reader->memory_left)
        return FAIL(reader->error, ERROR_MALFORMED, "the list \"%s\" has too many empty items",
                    field->name);
    reader->memory_left -= count * size;
    char *items = arena_alloc(reader->arena, count * size);
    field_set_list(field, object, items, count);
    for (size_t i = 0; i < count; i++)
        if (!read_item(reader, &value->via.array.ptr[i], field, items + i * size))
            return false;
    return true;
}

static void fill_absent_text(const struct schema *schema, void *object)
{
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        void *member = (char *)object + field->offset;
        if (!field->is_list && field->type == FIELD_TEXT)
            *(const char **)member = "";
        else if (!field->is_list && field->type == FIELD_STRUCT)
            fill_absent_text(field->schema, member);
    }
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

static bool read_struct(struct reader *reader, const msgpack_object *map,
                        const struct schema *schema, void *object)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return FAIL(reader->error, ERROR_MALFORMED, "the %s is not a msgpack map", schema->name);
    fill_absent_text(schema, object);
    size_t from = 0;
    for (size_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (pair->key.type != MSGPACK_OBJECT_POSITIVE_INTEGER)
            return FAIL(reader->error, ERROR_MALFORMED, "a key of the %s is not a field number",
                        schema->name);
        const struct field *field = find_field(schema, pair->key.via.u64, &from);
        if (!field && reader->mode == CODEC_STRICT)
            return FAIL(reader->error, ERROR_MALFORMED,
                        "the %s has field %" PRIu64 ", which Allot " ALLOT_VERSION " does not know",
                        schema->name, pair->key.via.u64);
        if (field && !read_field(reader, &pair->val, field, object))
            return false;
    }
    return true;
}

bool codec_decode(struct bytes data, const struct schema *schema, enum codec_mode mode,
                  void *object, struct arena *arena, struct error *error)
{
    if (schema->size)
        memset(object, 0, schema->size);
    if (!data.size) {
        fill_absent_text(schema, object);
        return true;
    }
    if (!check_lengths(data, error))
        return false;

    msgpack_zone zone;
    msgpack_object root;
    size_t used = 0;
    struct reader reader = {mode, EXPANSION_FREE_BYTES + EXPANSION_MAX * data.size, arena, error};
    ALLOT_ASSERT(msgpack_zone_init(&zone, ZONE_BYTES));
    bool ok = msgpack_unpack((const char *)data.data, data.size, &used, &zone, &root) ==
                      MSGPACK_UNPACK_SUCCESS
                  ? read_struct(&reader, &root, schema, object)
                  : FAIL(error, ERROR_MALFORMED, "msgpack that cannot be unpacked");
    msgpack_zone_destroy(&zone);
    return ok;
}
