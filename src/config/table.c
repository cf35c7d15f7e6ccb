#include "config/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/encoding.h"
#include "config/number.h"

static const char separators[] = ",;\t|";

/* Splits text into rows. */
struct rows {
    struct csv_parser parser;
    const char *at, *end;
    size_t next_line, line;
    bool complete;
    struct buffer cells;   /* Trimmed, and each ended by a NUL. */
    VECTOR(size_t) starts; /* Of the cells. */
    size_t n_filled;       /* Up to the last cell that is not empty. */
};

#define ABSENT SIZE_MAX

struct table {
    char *path;
    const char *const *wanted;
    size_t n_wanted, n_required;
    struct buffer text;
    struct rows rows;
    char separator;
    size_t places[TABLE_WANTED_MAX]; /* Of each wanted column among the cells. */
    size_t n_headings;
};

static void add_cell(void *data, size_t size, void *context)
{
    struct rows *rows = context;
    struct arena arena = {0};
    const char *text = encoding_compose(size ? data : "", &arena);
    while (space_size(text))
        text += space_size(text);
    size_t kept = 0;
    for (size_t at = 0; text[at];) {
        size_t space = space_size(text + at);
        at += space ? space : 1;
        kept = space ? kept : at;
    }
    VECTOR_PUSH(&rows->starts, rows->cells.size);
    buffer_add(&rows->cells, text, kept);
    buffer_add_byte(&rows->cells, 0);
    if (kept)
        rows->n_filled = rows->starts.count;
    arena_close(&arena);
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((struct rows *)context)->complete = true;
}

static const char *cell_at(const struct rows *rows, size_t place)
{
    return place < rows->starts.count ? (const char *)rows->cells.data + rows->starts.items[place]
                                      : "";
}

static void rewind_rows(struct table *table, char separator)
{
    struct rows *rows = &table->rows;
    csv_free(&rows->parser);
    csv_init(&rows->parser, CSV_STRICT | CSV_REPALL_NL | CSV_APPEND_NULL);
    csv_set_delim(&rows->parser, (unsigned char)separator);
    table->separator = separator;
    rows->at = buffer_text(&table->text);
    rows->end = rows->at + table->text.size;
    rows->next_line = 1;
}

static bool fail_at(const struct table *table, size_t place, struct error *error)
{
    error->code = ERROR_MALFORMED;
    error_wrap(error, "%s:%zu:%zu", table->path, table->rows.line, place + 1);
    return false;
}

/* libcsv is given a line at a time, so that each row knows where it starts. */
static bool next_row(struct table *table, struct error *error)
{
    struct rows *rows = &table->rows;
    rows->line = rows->next_line;
    rows->cells.size = rows->starts.count = rows->n_filled = 0;
    rows->complete = false;
    bool ok = true;
    while (ok && !rows->complete && rows->at < rows->end) {
        size_t size = (size_t)(strchr(rows->at, '\n') - rows->at) + 1;
        ok = csv_parse(&rows->parser, rows->at, size, add_cell, end_row, rows) == size;
        rows->at += size;
        rows->next_line++;
    }
    if (rows->complete)
        return true;
    error_set(error, ERROR_MALFORMED, "%s",
              ok ? "this quote is never closed"
                 : "a stray quote: put the whole cell in quotes, and double any inside it");
    return fail_at(table, rows->starts.count, error);
}

static bool is_named(const char *heading, const char *name)
{
    for (;; heading++, name++) {
        heading += strspn(heading, " _-\n");
        name += strspn(name, " _-");
        if (tolower((unsigned char)*heading) != tolower((unsigned char)*name))
            return false;
        if (!*name)
            return true;
    }
}

/* The first cell of the row from `place` on that has the name, or the number of cells. */
static size_t find_heading(const struct rows *rows, const char *name, size_t place)
{
    while (place < rows->starts.count && !is_named(cell_at(rows, place), name))
        place++;
    return place;
}

/* Says what the row lacks as a header. */
static void explain_header(const struct table *table, const char *missing, struct error *error)
{
    struct nearest nearest = {.word = missing};
    for (size_t place = 0; place < table->rows.n_filled; place++)
        nearest_offer(&nearest, cell_at(&table->rows, place));
    error_set(error, ERROR_MALFORMED, "the header has no column \"%s\"", missing);
    if (nearest.best)
        error_set(error, ERROR_MALFORMED, "%s: is \"%s\" meant to be it?", error->message,
                  nearest.best);
    fail_at(table, nearest.best ? find_heading(&table->rows, nearest.best, 0) : 0, error);
}

/* Leaves the rows just after the header. `best` is the most columns that any row has had so far,
 * and the error is about that row. */
static bool find_header(struct table *table, char separator, size_t *best, struct error *error)
{
    struct rows *rows = &table->rows;
    rewind_rows(table, separator);
    while (rows->at < rows->end && rows->next_line <= TABLE_TITLE_LINES_MAX) {
        const char *start = rows->at;
        if (!next_row(table, &(struct error){0})) {
            /* A title need not be good CSV. */
            rewind_rows(table, separator);
            rows->at = strchr(start, '\n') + 1;
            rows->next_line = rows->line + 1;
            continue;
        }
        const char *missing = NULL;
        size_t found = 0;
        for (size_t i = table->n_required; i < table->n_wanted; i++) {
            size_t place = find_heading(rows, table->wanted[i], 0);
            table->places[i] = place < rows->starts.count ? place : ABSENT;
        }
        for (size_t i = 0; i < table->n_required; i++) {
            table->places[i] = find_heading(rows, table->wanted[i], 0);
            found += table->places[i] < rows->starts.count;
            if (!missing && table->places[i] == rows->starts.count)
                missing = table->wanted[i];
        }
        if (!missing)
            return true;
        if (found > *best) {
            *best = found;
            explain_header(table, missing, error);
        }
    }
    return false;
}

static bool check_header(struct table *table, struct error *error)
{
    const struct rows *rows = &table->rows;
    table->n_headings = rows->n_filled;
    for (size_t i = 0; i < table->n_wanted; i++) {
        if (table->places[i] == ABSENT)
            continue;
        size_t again = find_heading(rows, table->wanted[i], table->places[i] + 1);
        if (again < rows->starts.count) {
            error_set(error, ERROR_MALFORMED, "a second column \"%s\": rename or remove one",
                      table->wanted[i]);
            return fail_at(table, again, error);
        }
    }
    return true;
}

static bool read_header(struct table *table, struct error *error)
{
    const char *text = buffer_text(&table->text);
    text += *text == '"';
    char declared[2] = "";
    if (strncasecmp(text, "sep=", strlen("sep=")) == 0 && strchr(" :^~", text[strlen("sep=")]))
        declared[0] = text[strlen("sep=")];
    size_t best = 0;
    for (const char *separator = *declared ? declared : separators; *separator; separator++)
        if (find_header(table, *separator, &best, error))
            return check_header(table, error);
    if (best)
        return false;
    struct buffer names = {0};
    for (size_t i = 0; i < table->n_required; i++)
        buffer_printf(&names, "%s%s", i ? "," : "", table->wanted[i]);
    error_set(error, ERROR_MALFORMED, "%s:1:1: there is no header: add the line %s", table->path,
              buffer_text(&names));
    buffer_close(&names);
    return false;
}

struct table *table_open_with_optional(const char *path, const char *const *wanted,
                                       size_t n_required, size_t n_wanted, struct error *error)
{
    ALLOT_ASSERT(n_wanted > 0 && n_wanted <= TABLE_WANTED_MAX);
    struct table *table = must_alloc(sizeof *table);
    *table = (struct table){.path = must_copy_text(path),
                            .wanted = wanted,
                            .n_wanted = n_wanted,
                            .n_required = n_required};
    if (encoding_read_file(path, TABLE_BYTES_MAX, &table->text, error)) {
        buffer_add_byte(&table->text, '\n');
        if (read_header(table, error))
            return table;
    }
    table_close(table);
    return NULL;
}

void table_close(struct table *table)
{
    if (!table)
        return;
    csv_free(&table->rows.parser);
    buffer_close(&table->rows.cells);
    free(table->rows.starts.items);
    buffer_close(&table->text);
    free(table->path);
    free(table);
}

/* Tables that were joined end to end repeat their header. */
static bool is_header(const struct table *table)
{
    for (size_t i = 0; i < table->n_required; i++)
        if (!is_named(table_text(table, i), table->wanted[i]))
            return false;
    return true;
}

bool table_read(struct table *table,
                bool (*take)(void *context, const struct table *table, struct error *error),
                void *context, struct error *error)
{
    const struct rows *rows = &table->rows;
    while (rows->at < rows->end) {
        if (!next_row(table, error))
            return false;
        /* Left alone, an unquoted 1,5 would be read as 1. */
        if (rows->n_filled > table->n_headings) {
            error_set(error, ERROR_MALFORMED,
                      "\"%s\" is under no heading: add one, or quote a cell that holds a '%c'",
                      cell_at(rows, rows->n_filled - 1), table->separator);
            return fail_at(table, rows->n_filled - 1, error);
        }
        if (rows->n_filled && !is_header(table) && !take(context, table, error))
            return false;
    }
    return true;
}

size_t table_line(const struct table *table)
{
    return table->rows.line;
}

bool table_has(const struct table *table, size_t column)
{
    return table->places[column] != ABSENT;
}

const char *table_text(const struct table *table, size_t column)
{
    return table->places[column] == ABSENT ? "" : cell_at(&table->rows, table->places[column]);
}

bool table_blame(const struct table *table, size_t column, struct error *error)
{
    error_wrap(error, "%s", table->wanted[column]);
    return fail_at(table, table->places[column], error);
}

bool table_number(const struct table *table, size_t column, int64_t scale, int64_t *value,
                  bool *is_percent, struct error *error)
{
    /* Where commas do not separate cells, they may be the decimal mark, and a point may group. */
    return number_parse(table_text(table, column), scale, table->separator != ',', value,
                        is_percent, error) ||
           table_blame(table, column, error);
}

bool table_names_total(const char *text)
{
    static const char *const names[] = {"total", "totals", "grand total", "sum"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text, names[i]) == 0)
            return true;
    return false;
}
