#include "config/binding.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

static struct shown key_of(const struct field *field)
{
    struct shown key;
    size_t size = strlen(field->name) - (field->flags & DURATION ? strlen("_ms") : 0);
    snprintf(key.text, sizeof key.text, "%.*s", (int)size, field->name);
    return key;
}

static const struct field *find_field(const struct schema *schema, const struct part *key,
                                      struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < schema->n_fields; i++)
        if (strcmp(key_of(&schema->fields[i]).text, key->text) == 0)
            return &schema->fields[i];
    struct nearest nearest = {.word = key->text};
    const char *all = "";
    for (size_t i = 0; i < schema->n_fields; i++) {
        const char *known = arena_copy_text(arena, key_of(&schema->fields[i]).text);
        nearest_offer(&nearest, known);
        all = arena_printf(arena, "%s%s%s", all, i ? ", " : "", known);
    }
    if (nearest.best)
        error_set(error, ERROR_MALFORMED, "unknown key \"%s\": did you mean \"%s\"?", key->text,
                  nearest.best);
    else
        error_set(error, ERROR_MALFORMED, "unknown key \"%s\": the keys are %s", key->text, all);
    part_blame(key, error);
    return NULL;
}

static bool parse_bool(const char *text, bool *value, struct error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return FAIL(error, ERROR_MALFORMED, "\"%s\" is neither true nor false", text);
}

static bool parse_scalar(const char *text, const struct field *field, void *item,
                         struct error *error)
{
    if (field->type == FIELD_BOOL)
        return parse_bool(text, item, error);
    if (field->type == FIELD_INT)
        return field->flags & DURATION ? parse_duration(text, item, error)
                                       : parse_integer(text, 0, INT64_MAX, item, error);
    ALLOT_ASSERT(field->type == FIELD_TEXT);
    *(const char **)item = text;
    return true;
}

static bool read_item(const struct part *part, const struct field *field, void *item,
                      struct arena *arena, struct error *error)
{
    if (field->type == FIELD_STRUCT)
        return binding_read(part, field->schema, item, arena, error);
    if (part->kind != PART_SCALAR)
        return PART_FAIL(part, error, "%s: expected a single value here", key_of(field).text);
    return parse_scalar(part->text, field, item, error) ||
           PART_FAIL(part, error, "%s: %s", key_of(field).text, error->message);
}

static bool read_field(const struct part *part, const struct field *field, void *object,
                       struct arena *arena, struct error *error)
{
    if (part->kind == PART_NOTHING)
        return true;
    if (!field->is_list)
        return read_item(part, field, (char *)object + field->offset, arena, error);
    size_t count = part->kind == PART_LIST ? part->count : 1, size = field_item_size(field);
    char *items = arena_alloc(arena, count * size);
    const struct part *item = part->kind == PART_LIST ? part->first : part;
    for (size_t i = 0; i < count; i++, item = item->next)
        if (!read_item(item, field, items + i * size, arena, error))
            return false;
    field_set_list(field, object, items, count);
    return true;
}

bool binding_read(const struct part *map, const struct schema *schema, void *object,
                  struct arena *arena, struct error *error)
{
    if (map->kind != PART_MAP && map->kind != PART_NOTHING)
        return PART_FAIL(map, error, "expected keys and values here, such as \"%s: ...\"",
                         key_of(&schema->fields[0]).text);
    for (const struct part *value = map->first; value; value = value->next) {
        const struct field *field = find_field(schema, value->key, arena, error);
        if (!field || !read_field(value, field, object, arena, error))
            return false;
    }
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        if (!field_is_zero(field, object))
            continue;
        struct shown key = key_of(field);
        if (field->flags & REQUIRED)
            return PART_FAIL(part_under(map, key.text), error, "\"%s\" is missing or empty",
                             key.text);
        if (field->type == FIELD_TEXT && !field->is_list)
            *(const char **)((char *)object + field->offset) = "";
    }
    return true;
}

static void write_text(struct buffer *out, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-:";
    size_t size = text ? strlen(text) : 0;
    if (size && strspn(text, plain) == size && !strchr("-:", text[0]) && text[size - 1] != ':' &&
        strcasecmp(text, "null") != 0)
        buffer_add_text(out, text);
    else
        json_write_text(out, text); /* YAML reads JSON's strings. */
}

static void write_scalar(struct buffer *out, const struct field *field, const void *item)
{
    if (field->type == FIELD_TEXT)
        write_text(out, *(const char *const *)item);
    else if (field->type == FIELD_BOOL)
        buffer_add_text(out, *(const bool *)item ? "true" : "false");
    else if (field->flags & DURATION)
        buffer_add_text(out, show_duration(*(const int64_t *)item).text);
    else
        buffer_add_int(out, *(const int64_t *)item);
    buffer_add_byte(out, '\n');
}

/* The first key continues the current line. */
static void write_map(struct buffer *out, const struct schema *schema, const void *object,
                      int indent)
{
    bool first = true;
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        if (field->flags & OMIT_IF_ZERO && field_is_zero(field, object))
            continue;
        bool block = field->is_list || field->type == FIELD_STRUCT;
        buffer_printf(out, "%*s%s:%s", first ? 0 : indent, "", key_of(field).text,
                      block ? "\n" : " ");
        first = false;
        size_t count;
        const char *item = field_items(field, object, &count);
        for (size_t j = 0; j < count; j++, item += field_item_size(field)) {
            if (block)
                buffer_printf(out, "%*s%s", indent + 2, "", field->is_list ? "- " : "");
            if (field->type == FIELD_STRUCT)
                write_map(out, field->schema, item, indent + (field->is_list ? 4 : 2));
            else
                write_scalar(out, field, item);
        }
    }
}

void binding_write(struct buffer *out, const struct schema *schema, const void *object)
{
    write_map(out, schema, object, 0);
}
