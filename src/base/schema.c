#include "base/schema.h"

#include <stdlib.h>
#include <string.h>

const struct schema empty_schema = {.name = "empty"};

size_t field_item_size(const struct field *field)
{
    static const size_t sizes[] = {
        [FIELD_INT] = sizeof(int64_t),        [FIELD_BOOL] = sizeof(bool),
        [FIELD_REAL] = sizeof(double),        [FIELD_TEXT] = sizeof(char *),
        [FIELD_BYTES] = sizeof(struct bytes), [FIELD_DIGEST] = sizeof(struct digest),
    };
    return field->type == FIELD_STRUCT ? field->schema->size : sizes[field->type];
}

const void *field_items(const struct field *field, const void *object, size_t *count)
{
    const char *base = object;
    if (!field->is_list) {
        *count = 1;
        return base + field->offset;
    }
    const void *items;
    memcpy(count, base + field->count_offset, sizeof *count);
    memcpy(&items, base + field->offset, sizeof items);
    return items;
}

void field_set_list(const struct field *field, void *object, void *items, size_t count)
{
    char *base = object;
    memcpy(base + field->count_offset, &count, sizeof count);
    memcpy(base + field->offset, &items, sizeof items);
}

static bool struct_is_zero(const struct schema *schema, const void *object)
{
    for (size_t i = 0; i < schema->n_fields; i++)
        if (!field_is_zero(&schema->fields[i], object))
            return false;
    return true;
}

bool field_is_zero(const struct field *field, const void *object)
{
    size_t count;
    const void *item = field_items(field, object, &count);
    if (field->is_list)
        return count == 0;
    switch (field->type) {
    case FIELD_INT:
        return *(const int64_t *)item == 0;
    case FIELD_BOOL:
        return !*(const bool *)item;
    case FIELD_REAL:
        return *(const double *)item == 0;
    case FIELD_TEXT: {
        const char *text = *(const char *const *)item;
        return !text || !*text;
    }
    case FIELD_BYTES:
        return ((const struct bytes *)item)->size == 0;
    case FIELD_DIGEST:
        return digest_is_zero(item);
    case FIELD_STRUCT:
        break;
    }
    return struct_is_zero(field->schema, item);
}

uint64_t schema_owners(const struct schema *schema)
{
    const uint64_t known = UINT64_C(1) << 63;
    uint64_t set = schema->owners ? __atomic_load_n(schema->owners, __ATOMIC_RELAXED) : 0;
    if (set)
        return set & ~known;
    ALLOT_ASSERT(schema->n_fields < 64);
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        if (field->is_list || field->type == FIELD_TEXT ||
            (field->type == FIELD_STRUCT && schema_owners(field->schema)))
            set |= UINT64_C(1) << i;
    }
    if (schema->owners)
        __atomic_store_n(schema->owners, set | known, __ATOMIC_RELAXED);
    return set;
}

static char *adopt_text(const struct field *field, const char *text)
{
    return field->flags & MOSTLY_EMPTY && !(text && *text) ? no_text : must_copy_text(text);
}

void schema_adopt(const struct schema *schema, void *object)
{
    for (uint64_t left = schema_owners(schema); left;) {
        const struct field *field = schema_take_field(schema, &left);
        size_t count, size = field_item_size(field);
        char *items = (char *)field_items(field, object, &count);
        if (field->is_list) {
            items = count ? must_copy(items, count * size) : NULL;
            field_set_list(field, object, items, count);
        }
        for (size_t j = 0; j < count && field->type == FIELD_TEXT; j++)
            ((char **)items)[j] = adopt_text(field, ((char **)items)[j]);
        for (size_t j = 0; j < count && field->type == FIELD_STRUCT; j++)
            schema_adopt(field->schema, items + j * size);
    }
}

void schema_release(const struct schema *schema, void *object)
{
    for (uint64_t left = schema_owners(schema); left;) {
        const struct field *field = schema_take_field(schema, &left);
        size_t count;
        char *items = (char *)field_items(field, object, &count);
        for (size_t j = 0; j < count && field->type == FIELD_TEXT; j++)
            release_text(((char **)items)[j]);
        for (size_t j = 0; j < count && field->type == FIELD_STRUCT; j++)
            schema_release(field->schema, items + j * field->schema->size);
        if (field->is_list && items)
            free(items);
    }
}

const char *label_of(const char *const *labels, int64_t value)
{
    for (int64_t i = 0; labels[i]; i++)
        if (i == value)
            return labels[i];
    return "unknown";
}

int64_t label_find(const char *const *labels, const char *label)
{
    for (int64_t i = 0; labels[i]; i++)
        if (strcmp(labels[i], label) == 0)
            return i;
    return -1;
}
