#include "sim/shapes.h"

#include "core/check.h"
#include "core/labels.h"
#include "sim/output.h"

enum { COLUMN_POOL, COLUMN_LABELS };
enum { COLUMN_OTHER_GPUS = 1, COLUMN_REQUIRE, COLUMN_WITHIN };

static const char **read_list(const struct table *table, size_t column, size_t *count,
                              struct arena *arena)
{
    *count = 0;
    if (!*table_text(table, column))
        return NULL;
    char *text = arena_copy_text(arena, table_text(table, column)), *rest;
    const char **items = ARENA_NEW(arena, const char *, strlen(text) / 2 + 1);
    for (char *item = strtok_r(text, " ,;", &rest); item; item = strtok_r(NULL, " ,;", &rest))
        items[(*count)++] = item;
    return items;
}

static const char *read_text(const struct table *table, size_t column, struct arena *arena)
{
    return *table_text(table, column) ? arena_copy_text(arena, table_text(table, column)) : NULL;
}

bool node_shape_read(const struct table *table, size_t first, struct node_shape *shape,
                     struct arena *arena, struct error *error)
{
    shape->pool = read_text(table, first + COLUMN_POOL, arena);
    shape->labels = read_list(table, first + COLUMN_LABELS, &shape->n_labels, arena);
    if (shape->pool && !check_name("a pool's name", shape->pool, error))
        return table_blame(table, first + COLUMN_POOL, error);
    return labels_check(LABELS_OF(shape, labels), false, error) ||
           table_blame(table, first + COLUMN_LABELS, error);
}

bool job_shape_read(const struct table *table, size_t first, struct job_shape *shape,
                    struct arena *arena, struct error *error)
{
    struct labels pools;
    pools.items = read_list(table, first + COLUMN_POOL, &pools.count, arena);
    shape->pool = pools.count ? labels_text(pools, arena) : NULL;
    shape->require = read_list(table, first + COLUMN_REQUIRE, &shape->n_require, arena);
    shape->within = read_text(table, first + COLUMN_WITHIN, arena);
    const char **sizes = read_list(table, first + COLUMN_OTHER_GPUS, &shape->n_other_sizes, arena);
    struct job_size *others =
        sizes ? ARENA_NEW(arena, struct job_size, shape->n_other_sizes) : NULL;
    for (size_t i = 0; sizes && i < shape->n_other_sizes; i++) {
        if (!parse_decimal(sizes[i], WHOLE_GPU, &others[i].milli_gpus, error))
            return table_blame(table, first + COLUMN_OTHER_GPUS, error);
        if (!others[i].milli_gpus)
            return TABLE_FAIL(table, first + COLUMN_OTHER_GPUS, error,
                              "a job would never finish on no GPUs");
    }
    shape->other_sizes = others;
    return labels_check(LABELS_OF(shape, require), true, error) ||
           table_blame(table, first + COLUMN_REQUIRE, error);
}

size_t job_shape_blame(const struct job_shape *shape, size_t first, size_t otherwise,
                       const struct error *error)
{
    if (shape->pool && error->code == ERROR_NOT_FOUND)
        return first + COLUMN_POOL;
    if (shape->n_require || shape->within)
        return first + (shape->n_require ? COLUMN_REQUIRE : COLUMN_WITHIN);
    return shape->n_other_sizes ? first + COLUMN_OTHER_GPUS : otherwise;
}

void job_shape_apply(const struct job_shape *shape, struct submit *submit)
{
    submit->pool = shape->pool ? shape->pool : "";
    submit->other_sizes = shape->other_sizes;
    submit->n_other_sizes = shape->n_other_sizes;
    submit->require = shape->require;
    submit->n_require = shape->n_require;
    submit->within = shape->within;
}

static void add_list(struct buffer *text, struct labels list)
{
    buffer_add_byte(text, ',');
    struct buffer cell = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&cell, "%s%s", i ? " " : "", list.items[i] ? list.items[i] : "");
    csv_add_text(text, buffer_text(&cell));
    buffer_close(&cell);
}

static void add_headings(struct buffer *text, const char *const *headings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, ",%s", headings[i]);
}

void node_shape_write(const struct node_shape *shape, struct buffer *text)
{
    if (!shape) {
        add_headings(text, (const char *[]){NODE_SHAPE_COLUMNS}, NODE_SHAPE_WIDTH);
        return;
    }
    add_list(text, (struct labels){&shape->pool, 1});
    add_list(text, LABELS_OF(shape, labels));
}

void job_shape_write(const struct job_shape *shape, struct buffer *text)
{
    if (!shape) {
        add_headings(text, (const char *[]){JOB_SHAPE_COLUMNS}, JOB_SHAPE_WIDTH);
        return;
    }
    add_list(text, (struct labels){&shape->pool, 1});
    buffer_add_byte(text, ',');
    for (size_t i = 0; i < shape->n_other_sizes; i++)
        buffer_printf(text, "%s%s", i ? " " : "",
                      show_decimal(shape->other_sizes[i].milli_gpus, WHOLE_GPU).text);
    add_list(text, LABELS_OF(shape, require));
    add_list(text, (struct labels){&shape->within, 1});
}
