#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static bool is_plain(char c)
{
    return c >= 0x20 && c < 0x7f && c != '"' && c != '\\';
}

/* Writes one character that is not plain, and returns its length in the text. */
static size_t write_special(struct buffer *out, const char *text)
{
    uint32_t point;
    size_t size = utf8_decode(text, &point);
    if (!size) {
        buffer_add_text(out, "\\ufffd");
        return 1;
    }
    if (point == '"' || point == '\\')
        buffer_printf(out, "\\%c", *text);
    else if (point < 0xa0 || point == 0x2028 || point == 0x2029)
        buffer_printf(out, "\\u%04x", point);
    else
        buffer_add(out, text, size);
    return size;
}

static size_t count_plain(const char *text)
{
    size_t size = 0;
    while (is_plain(text[size]))
        size++;
    return size;
}

void json_write_text(struct buffer *out, const char *text)
{
    text = text ? text : "";
    size_t size = count_plain(text);
    uint8_t *at = buffer_reserve(out, size + 1);
    *at = '"';
    memcpy(at + 1, text, size);
    out->size += size + 1;
    for (text += size; *text; text += size) {
        text += write_special(out, text);
        size = count_plain(text);
        buffer_add(out, text, size);
    }
    buffer_add_byte(out, '"');
}

void json_write_key(struct buffer *out, const char *key)
{
    if (out->size && out->data[out->size - 1] != '{')
        buffer_add_byte(out, ',');
    json_write_text(out, key);
    buffer_add_byte(out, ':');
}

/* Most of a long listing is names of members, which need no escapes. */
static void write_name(struct buffer *out, const char *name)
{
    size_t size = strlen(name);
    uint8_t *at = buffer_reserve(out, size + strlen(",\"\":"));
    if (out->size && at[-1] != '{')
        *at++ = ',';
    *at++ = '"';
    at = mempcpy(mempcpy(at, name, size), "\":", 2);
    out->size = (size_t)(at - out->data);
}

static inline void write_word(struct buffer *out, const char *word)
{
    memcpy(buffer_reserve(out, strlen(word)), word, strlen(word));
    out->size += strlen(word);
}

static void write_int(struct buffer *out, const struct field *field, int64_t value)
{
    int64_t scale = field->flags & THOUSANDTHS ? THOUSAND : field->flags & MILLIONTHS ? MILLION : 1;
    if (value < 0 && field->flags & NULL_IF_NEGATIVE)
        write_word(out, "null");
    else if (field->labels)
        json_write_text(out, label_of(field->labels, value));
    else if (scale == 1)
        buffer_add_int(out, value);
    else if (value % scale == 0)
        buffer_add_int(out, value / scale);
    else
        buffer_add_text(out, show_decimal(value, scale).text);
}

static void write_hex(struct buffer *out, struct bytes bytes)
{
    buffer_add_byte(out, '"');
    hex_encode(bytes.data, bytes.size, (char *)buffer_reserve(out, 2 * bytes.size + 1));
    out->size += 2 * bytes.size;
    buffer_add_byte(out, '"');
}

static void write_item(struct buffer *out, const struct field *field, const void *item)
{
    switch (field->type) {
    case FIELD_INT:
        write_int(out, field, *(const int64_t *)item);
        break;
    case FIELD_BOOL:
        write_word(out, *(const bool *)item ? "true" : "false");
        break;
    case FIELD_REAL: {
        double value = *(const double *)item;
        if (!isfinite(value) || (value < 0 && field->flags & NULL_IF_NEGATIVE))
            write_word(out, "null");
        else /* The very largest would round up to a number that no reader can hold. */
            buffer_printf(out, "%.*g", fabs(value) < 1e308 ? 15 : 17, value);
        break;
    }
    case FIELD_TEXT:
        json_write_text(out, *(const char *const *)item);
        break;
    case FIELD_BYTES:
        write_hex(out, *(const struct bytes *)item);
        break;
    case FIELD_DIGEST:
        write_hex(out, (struct bytes){item, DIGEST_BYTES});
        break;
    case FIELD_STRUCT:
        json_write_object(out, field->schema, item);
        break;
    }
}

static void write_list(struct buffer *out, const struct field *field, const void *object)
{
    size_t count;
    const char *items = field_items(field, object, &count);
    buffer_add_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_byte(out, ',');
        write_item(out, field, items + i * field_item_size(field));
    }
    buffer_add_byte(out, ']');
}

static void write_field(struct buffer *out, const struct field *field, const void *object)
{
    if (field->flags & NULL_IF_ZERO && field_is_zero(field, object))
        write_word(out, "null");
    else if (field->is_list)
        write_list(out, field, object);
    else
        write_item(out, field, (const char *)object + field->offset);
}

void json_write_members(struct buffer *out, const struct schema *schema, const void *object)
{
    static const char milli[] = "milli_";
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        if (field->flags & HIDDEN || (field->flags & OMIT_IF_ZERO && field_is_zero(field, object)))
            continue;
        bool renamed = field->flags & THOUSANDTHS && !strncmp(field->name, milli, strlen(milli));
        write_name(out, field->name + (renamed ? strlen(milli) : 0));
        write_field(out, field, object);
    }
}

void json_write_object(struct buffer *out, const struct schema *schema, const void *object)
{
    buffer_add_byte(out, '{');
    json_write_members(out, schema, object);
    buffer_add_byte(out, '}');
}
