/* The product's one reader of tables, as people and spreadsheets save them: in any encoding that
 * encoding.h reads; separated by commas, semicolons, tabs or bars; with a `sep=` line, titles above
 * the header, empty rows, stray spaces, and columns in any order, case and number. */
#ifndef ALLOT_CONFIG_TABLE_H
#define ALLOT_CONFIG_TABLE_H

#include "base/error.h"

enum { TABLE_BYTES_MAX = 1 << 30, TABLE_WANTED_MAX = 32, TABLE_TITLE_LINES_MAX = 100 };

struct table;

/* `wanted` is borrowed, and names the columns, which are known from here on by their index in it.
 * The header is the first row that has the first `n_required`; the cells of another that it lacks
 * are all "". Case, spaces, '-' and '_' make no difference to a name. Every failure here but an
 * unreadable file is ERROR_MALFORMED. */
struct table *table_open_with_optional(const char *path, const char *const *wanted,
                                       size_t n_required, size_t n_wanted, struct error *error);

void table_close(struct table *table);

/* Calls `take` for each row that is not empty, until it fails. Only `take` may call the functions
 * below, which are about its row. */
bool table_read(struct table *table,
                bool (*take)(void *context, const struct table *table, struct error *error),
                void *context, struct error *error);

bool table_has(const struct table *table, size_t column);

/* Where the row starts, from 1. */
size_t table_line(const struct table *table);

/* Trimmed, and "" if the row is short. Valid until `take` returns. */
const char *table_text(const struct table *table, size_t column);

/* A number of 0 or more in units of 1/scale, a power of ten. It may have a decimal comma, grouped
 * thousands or an exponent. One such as 1,000 that could be read in two ways is refused. With
 * `is_percent` it may end in '%', and 12.5% is read as 12.5. */
bool table_number(const struct table *table, size_t column, int64_t scale, int64_t *value,
                  bool *is_percent, struct error *error);

/* Whether the text is how a spreadsheet labels a row that adds up the others. */
bool table_names_total(const char *text);

/* Puts "FILE:LINE:COLUMN: NAME: " before the error, and returns false. Columns count cells. */
bool table_blame(const struct table *table, size_t column, struct error *error);

#define TABLE_FAIL(table, column, error, ...)                                                      \
    (error_set((error), ERROR_MALFORMED, __VA_ARGS__), table_blame((table), (column), (error)),    \
     false)

#endif
