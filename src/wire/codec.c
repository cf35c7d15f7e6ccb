#include "wire/codec.h"

#include <string.h>

#include <msgpack.h>

static int write_packed(void *context, const char *data, size_t size)
{
    struct buffer *out = context;
    if (size > out->capacity - out->size)
        buffer_reserve(out, size);
    if (size)
        memcpy(out->data + out->size, data, size);
    out->size += size;
    return 0;
}

/* A packer that the compiler can see through, so that each write is a few instructions. */
#define PACKER(out) (&(msgpack_packer){(out), write_packed})

static void pack_struct(struct buffer *out, const struct schema *schema, const void *object);

__attribute__((flatten)) static void pack_scalar(struct buffer *out, enum field_type type,
                                                 const void *item)
{
    struct bytes bytes = {item, DIGEST_BYTES};
    switch (type) {
    case FIELD_INT:
        msgpack_pack_int64(PACKER(out), *(const int64_t *)item);
        break;
    case FIELD_BOOL:
        if (*(const bool *)item)
            msgpack_pack_true(PACKER(out));
        else
            msgpack_pack_false(PACKER(out));
        break;
    case FIELD_REAL:
        msgpack_pack_double(PACKER(out), *(const double *)item);
        break;
    case FIELD_TEXT:
        bytes = bytes_of_text(*(const char *const *)item);
        msgpack_pack_str_with_body(PACKER(out), bytes.data, bytes.size);
        break;
    default:
        if (type == FIELD_BYTES)
            bytes = *(const struct bytes *)item;
        msgpack_pack_bin_with_body(PACKER(out), bytes.data, bytes.size);
    }
}

static void pack_item(struct buffer *out, const struct field *field, const void *item)
{
    if (field->type == FIELD_STRUCT)
        pack_struct(out, field->schema, item);
    else
        pack_scalar(out, field->type, item);
}

/* Most fields are numbers, flags or lists, and most are absent. */
static bool is_present(const struct field *field, const char *object)
{
    if (field->is_list)
        return *(const size_t *)(object + field->count_offset);
    if (field->type == FIELD_INT)
        return *(const int64_t *)(object + field->offset);
    if (field->type == FIELD_BOOL)
        return *(const bool *)(object + field->offset);
    return !field_is_zero(field, object);
}

static void pack_struct(struct buffer *out, const struct schema *schema, const void *object)
{
    ALLOT_ASSERT(schema->n_fields < 64);
    uint64_t present = 0;
    size_t n_present = 0;
    for (size_t i = 0; i < schema->n_fields; i++) {
        bool has = is_present(&schema->fields[i], object);
        present |= (uint64_t)has << i;
        n_present += has;
    }
    msgpack_pack_map(PACKER(out), n_present);
    for (int64_t number = 0; present;) {
        const struct field *field = schema_take_field(schema, &present);
        ALLOT_ASSERT(number < field->number);
        number = field->number;
        pack_scalar(out, FIELD_INT, &number);
        if (!field->is_list) {
            pack_item(out, field, (const char *)object + field->offset);
            continue;
        }
        size_t count, size = field_item_size(field);
        const char *items = field_items(field, object, &count);
        msgpack_pack_array(PACKER(out), count);
        for (size_t i = 0; i < count; i++)
            pack_item(out, field, items + i * size);
    }
}

void codec_encode(struct buffer *out, const struct schema *schema, const void *object)
{
    pack_struct(out, schema, object);
}
