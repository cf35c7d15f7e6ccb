#include "config/document.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "config/encoding.h"

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* The current one. */
    const char *path, *text;
    struct arena *arena;
    struct error *error;
};

bool part_blame(const struct part *part, struct error *error)
{
    error->code = ERROR_MALFORMED;
    error_wrap(error, "%s:%zu:%zu", part->path, part->line, part->column);
    return false;
}

const struct part *part_under(const struct part *map, const char *key)
{
    for (const struct part *value = map->first; value; value = value->next)
        if (value->key && strcmp(value->key->text, key) == 0)
            return value;
    return map;
}

static struct part *part_at(struct reader *reader, yaml_mark_t mark)
{
    struct part *part = ARENA_NEW(reader->arena, struct part, 1);
    *part = (struct part){
        .text = "", .path = reader->path, .line = mark.line + 1, .column = mark.column + 1};
    return part;
}

/* Names the usual causes, which are hard to see. */
static const char *hint(const char *text, const char *line)
{
    if (line[strspn(line, " ")] == '\t')
        return "; indent with spaces, not tabs";
    if (*line == '`')
        return "; remove the lines of backquotes";
    return strstr(text, ":\u00a0") ? "; a colon is followed by a no-break space" : "";
}

static bool advance(struct reader *reader)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return true;
    yaml_mark_t mark = parser->problem_mark;
    /* For a forbidden character, libyaml gives only its offset. */
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++) {
        mark.line += reader->text[i] == '\n';
        mark.column = reader->text[i] == '\n' ? 0 : mark.column + 1;
    }
    const char *line = reader->text;
    for (size_t i = 0; i < mark.line && strchr(line, '\n'); i++)
        line = strchr(line, '\n') + 1;
    return PART_FAIL(part_at(reader, mark), reader->error, "this is not YAML: %s%s",
                     parser->problem ? parser->problem : "out of memory", hint(reader->text, line));
}

static bool read_scalar(struct reader *reader, struct part *part)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return PART_FAIL(part, reader->error, "text cannot hold a NUL");
    bool nothing = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    if (!nothing) {
        part->kind = PART_SCALAR;
        part->text = arena_copy_text(reader->arena, text);
    }
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    int order = strcmp(a->text, b->text);
    return order ? order : COMPARE(a->line, b->line);
}

static bool check_keys_differ(struct reader *reader, const struct part *map)
{
    struct part *keys = ARENA_NEW(reader->arena, struct part, map->count);
    size_t count = 0;
    for (const struct part *value = map->first; value; value = value->next) {
        ALLOT_ASSERT(value->key);
        keys[count++] = *value->key;
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (strcmp(keys[i - 1].text, keys[i].text) == 0)
            return PART_FAIL(&keys[i], reader->error, "\"%s\" is already given on line %zu",
                             keys[i].text, keys[i - 1].line);
    return true;
}

static struct part *read_part(struct reader *reader, int depth);

static bool read_children(struct reader *reader, struct part *parent, int depth)
{
    if (depth == DOCUMENT_DEPTH_MAX)
        return PART_FAIL(parent, reader->error, "this is nested over the limit of %d levels",
                         DOCUMENT_DEPTH_MAX);
    const struct part **link = &parent->first, *key = NULL;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return check_keys_differ(reader, parent);
        struct part *child = read_part(reader, depth + 1);
        if (!child)
            return false;
        if (parent->kind == PART_MAP && !key) {
            if (child->kind != PART_SCALAR)
                return PART_FAIL(child, reader->error, "a key must be text");
            key = child;
            continue;
        }
        child->key = key;
        key = NULL;
        *link = child;
        link = &child->next;
        parent->count++;
    }
    return false;
}

/* Reads the part that the current event starts. */
static struct part *read_part(struct reader *reader, int depth)
{
    struct part *part = part_at(reader, reader->event.start_mark);
    bool ok;
    if (reader->event.type == YAML_SCALAR_EVENT) {
        ok = read_scalar(reader, part);
    } else if (reader->event.type == YAML_ALIAS_EVENT) {
        ok = PART_FAIL(part, reader->error, "aliases are not allowed: write the value out");
    } else {
        part->kind = reader->event.type == YAML_MAPPING_START_EVENT ? PART_MAP : PART_LIST;
        ok = read_children(reader, part, depth);
    }
    return ok ? part : NULL;
}

static bool read_stream(struct reader *reader, const struct part **root)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct part *part = advance(reader) ? read_part(reader, 0) : NULL;
        if (!part)
            return false;
        if (part->kind == PART_NOTHING)
            continue;
        if ((*root)->kind != PART_NOTHING)
            return PART_FAIL(part, reader->error, "a second document: remove the \"---\" above");
        *root = part;
    }
    return false;
}

const struct part *document_read(const char *path, struct arena *arena, struct error *error)
{
    struct reader reader = {.path = arena_copy_text(arena, path), .arena = arena, .error = error};
    struct buffer text = {0};
    const struct part *root = part_at(&reader, (yaml_mark_t){0});
    bool ok = encoding_read_file(path, DOCUMENT_BYTES_MAX, &text, error);
    if (ok) {
        reader.text = buffer_text(&text);
        int ready = yaml_parser_initialize(&reader.parser);
        ALLOT_ASSERT(ready);
        yaml_parser_set_input_string(&reader.parser, text.data, text.size);
        ok = read_stream(&reader, &root);
        yaml_event_delete(&reader.event);
        yaml_parser_delete(&reader.parser);
    }
    buffer_close(&text);
    return ok ? root : NULL;
}
