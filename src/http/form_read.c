/* Fills in a form from JSON. Text from a path or a query is first made into the JSON that it means.
 */
#include "http/form.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/text.h"
#include "base/units.h"
#include "wire/codec.h"

#define BAD(error, ...) FAIL((error), ERROR_MALFORMED, __VA_ARGS__)
#define SCALED_MAX 4e18

static bool take_members(struct filling *filling, json_t *object, struct error *error);

static void add_labels(struct buffer *out, const char *const *labels)
{
    for (size_t i = 0; labels[i]; i++)
        if (*labels[i])
            buffer_printf(out, "%s\"%s\"", out->size ? ", " : "", labels[i]);
}

static bool read_label(const struct input *input, const json_t *value, int64_t *number,
                       struct error *error)
{
    *number = json_is_string(value) ? label_find(input->labels, json_string_value(value)) : -1;
    if (*number >= 0)
        return true;
    struct buffer known = {0};
    add_labels(&known, input->labels);
    error_set(error, ERROR_MALFORMED, "give one of %s", buffer_text(&known));
    buffer_close(&known);
    return false;
}

static bool read_number(const struct input *input, const json_t *value, int64_t *number,
                        struct error *error)
{
    const char *wanted = input->scale == 1 ? "a whole number" : "a number";
    if (!json_is_number(value))
        return BAD(error, "give %s%s", wanted,
                   strstr(input->name, "_ms") ? " of milliseconds" : "");
    *number = -1;
    if (input->kind == INPUT_OR_NONE && json_number_value(value) == -1)
        return true;
    if (json_is_integer(value))
        return !__builtin_mul_overflow(json_integer_value(value), input->scale, number) ||
               BAD(error, "this is too large");
    double scaled = json_real_value(value) * (double)input->scale;
    if (fabs(scaled) > SCALED_MAX)
        return BAD(error, "this is too large");
    *number = llround(scaled);
    return fabs(scaled - (double)*number) <= fabs(scaled) * 1e-15 ||
           BAD(error, "give %s%s", wanted,
               input->scale == 1          ? ""
               : input->scale == THOUSAND ? " with at most 3 decimals"
                                          : " with at most 6 decimals");
}

static bool read_set(const struct input *input, const json_t *value, int64_t *bits,
                     struct error *error)
{
    if (!json_is_array(value))
        return BAD(error, "give a list");
    for (size_t i = 0; i < json_array_size(value); i++) {
        int64_t bit;
        if (!read_label(input, json_array_get(value, i), &bit, error))
            return false;
        *bits |= INT64_C(1) << bit;
    }
    return true;
}

static bool read_environment(json_t *object, struct bytes *environment, struct arena *arena,
                             struct error *error)
{
    struct buffer all = {0};
    bool ok = json_is_object(object) || BAD(error, "give an object of names and values");
    for (void *at = json_object_iter(object); at && ok; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));
        ok = (*name && !strchr(name, '=')) ||
             BAD(error, "\"%.64s\" cannot be a variable's name", name);
        ok = ok && (value || BAD(error, "%.64s: give a string", name));
        if (ok) {
            buffer_printf(&all, "%s=%s", name, value);
            buffer_add_byte(&all, 0);
        }
    }
    *environment = (struct bytes){arena_copy(arena, all.data, all.size), all.size};
    buffer_close(&all);
    return ok;
}

static void set_flag(struct filling *filling, const struct input *input, bool is_given)
{
    if (input->flag)
        *(bool *)((char *)filling->object + input->base + input->flag->offset) =
            is_given == input->flag_if_given;
}

static void make_empty(struct filling *filling, const struct schema *schema)
{
    ALLOT_ASSERT(codec_decode((struct bytes){0}, schema, CODEC_STRICT, filling->object,
                              filling->arena, &(struct error){0}));
    for (size_t i = 0; i < filling->form->count; i++)
        set_flag(filling, &filling->form->inputs[i], false);
}

/* `inner` is the form of a struct, made once for a whole list of them. */
static bool read_item(const struct input *input, const struct form *inner, json_t *value,
                      void *item, struct arena *arena, struct error *error)
{
    int64_t number;
    switch (input->field->type) {
    case FIELD_INT:
        if (input->kind == INPUT_SET)
            return read_set(input, value, item, error);
        return (input->labels ? read_label : read_number)(input, value, item, error);
    case FIELD_BOOL:
        number = json_is_true(value);
        if (input->labels ? !read_label(input, value, &number, error)
                          : !(json_is_boolean(value) || BAD(error, "give true or false")))
            return false;
        *(bool *)item = number;
        return true;
    case FIELD_REAL:
        *(double *)item = json_number_value(value);
        return json_is_number(value) || BAD(error, "give a number");
    case FIELD_STRUCT: {
        struct filling filling = {inner, item, .arena = arena};
        make_empty(&filling, input->field->schema);
        return take_members(&filling, value, error) && filling_finish(&filling, error);
    }
    default:
        break;
    }
    if (input->kind == INPUT_ENVIRONMENT)
        return read_environment(value, item, arena, error);
    if (!json_is_string(value))
        return BAD(error, "give a string");
    const char *text = arena_copy_text(arena, json_string_value(value));
    if (input->field->type == FIELD_BYTES)
        *(struct bytes *)item = bytes_of_text(text);
    else
        *(const char **)item = text;
    return true;
}

static bool read_input(const struct input *input, json_t *value, char *owner, struct arena *arena,
                       struct error *error)
{
    const struct field *field = input->field;
    const struct form *inner = field->type == FIELD_STRUCT ? form_of(field->schema, arena) : NULL;
    if (!field->is_list)
        return read_item(input, inner, value, owner + field->offset, arena, error);
    if (!json_is_array(value))
        return BAD(error, "give a list");
    size_t count = json_array_size(value), size = field_item_size(field);
    char *items = arena_alloc(arena, count * size);
    field_set_list(field, owner, items, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_item(input, inner, json_array_get(value, i), items + i * size, arena, error)) {
            error_wrap(error, "item %zu", i + 1);
            return false;
        }
    }
    return true;
}

static const struct input *look_up(const struct form *form, const char *name, struct error *error)
{
    const struct input *input = form_find(form, name);
    if (input)
        return input;
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < form->count && strlen(name) <= 64; i++) {
        const char *known = form->inputs[i].name;
        nearest_offer(&nearest, known);
        /* The name without its unit. */
        if (strncmp(known, name, strlen(name)) == 0 &&
            (strcmp(known + strlen(name), "_ms") == 0 || strcmp(known + strlen(name), "_mib") == 0))
            nearest_offer_as(&nearest, name, known);
    }
    if (nearest.best)
        error_set(error, ERROR_MALFORMED, "\"%.64s\" is unknown: did you mean \"%s\"?", name,
                  nearest.best);
    else
        error_set(error, ERROR_MALFORMED,
                  "\"%.64s\" is unknown: /v1/openapi.json lists what each request takes", name);
    return NULL;
}

static bool take(struct filling *filling, const struct input *input, json_t *value,
                 struct error *error)
{
    bool *given = &filling->given[input - filling->form->inputs];
    char *owner = (char *)filling->object + input->base;
    if (*given)
        return BAD(error, "%s is given twice", input->name);
    *given = true;
    set_flag(filling, input, true);
    if (read_input(input, value, owner, filling->arena, error))
        return true;
    error_wrap(error, "%s", input->name);
    return false;
}

static bool take_members(struct filling *filling, json_t *object, struct error *error)
{
    if (!json_is_object(object))
        return BAD(error, "give a JSON object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const struct input *input = look_up(filling->form, json_object_iter_key(at), error);
        json_t *value = json_object_iter_value(at);
        if (!input || (!json_is_null(value) && !take(filling, input, value, error)))
            return false;
    }
    return true;
}

void filling_begin(struct filling *filling, const struct schema *schema, struct arena *arena)
{
    *filling =
        (struct filling){form_of(schema, arena), arena_alloc(arena, schema->size), .arena = arena};
    make_empty(filling, schema);
}

static json_t *word_as_json(const struct input *input, const char *word)
{
    enum field_type type = input->field->type;
    if (type == FIELD_BOOL && !input->labels && (!*word || strcmp(word, "1") == 0))
        return json_true();
    if (type == FIELD_BOOL && !input->labels && strcmp(word, "0") == 0)
        return json_false();
    bool is_bare = (type == FIELD_INT || type == FIELD_BOOL || type == FIELD_REAL) &&
                   !input->labels && !strpbrk(word, "[{");
    json_t *value = is_bare ? json_loads(word, JSON_DECODE_ANY, NULL) : NULL;
    return value ? value : json_string_nocheck(word);
}

bool filling_take_text(struct filling *filling, const char *name, const char *text,
                       struct error *error)
{
    const struct input *input = look_up(filling->form, name, error);
    if (!input)
        return false;
    text = text ? text : "";
    if (!text_is_printable(text))
        return BAD(error, "%s: give printable UTF-8", input->name);
    bool is_list = input->field->is_list || input->kind == INPUT_SET;
    json_t *value = is_list ? json_array() : word_as_json(input, text);
    for (char *rest = is_list && *text ? arena_copy_text(filling->arena, text) : NULL; rest;)
        json_array_append_new(value, word_as_json(input, strsep(&rest, ",")));
    bool ok = take(filling, input, value, error);
    json_decref(value);
    return ok;
}

/* jansson's own limit is 2,048, and it would build all that comes before. */
static bool check_depth(struct bytes json, struct error *error)
{
    bool in_string = false;
    int depth = 0;
    for (size_t i = 0; i < json.size; i++) {
        uint8_t c = json.data[i];
        if (in_string && c == '\\')
            i++;
        else if (c == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        if (depth > JSON_DEPTH_MAX)
            return BAD(error, "the body is nested more than %d deep", JSON_DEPTH_MAX);
    }
    return true;
}

bool filling_take_json(struct filling *filling, struct bytes json, struct error *error)
{
    json_error_t why;
    if (json.size >= 3 && memcmp(json.data, "\xef\xbb\xbf", 3) == 0)
        json = (struct bytes){json.data + 3, json.size - 3};
    if (json.size >= 2 && (json.data[0] >= 0xfe || !json.data[0] || !json.data[1]))
        return BAD(error, "the body is UTF-16 or UTF-32: send it as UTF-8");
    if (!check_depth(json, error))
        return false;
    json_t *root = json_loadb((const char *)json.data, json.size, JSON_REJECT_DUPLICATES, &why);
    if (!root)
        return BAD(error, "the body is not JSON: line %d, column %d: %s", why.line, why.column,
                   json_error_code(&why) == json_error_null_character ? "text cannot hold a NUL"
                                                                      : why.text);
    bool ok = take_members(filling, root, error);
    json_decref(root);
    return ok;
}

bool filling_finish(const struct filling *filling, struct error *error)
{
    for (size_t i = 0; i < filling->form->count; i++)
        if (filling->form->inputs[i].required && !filling->given[i])
            return BAD(error, "%s is missing", filling->form->inputs[i].name);
    return true;
}
