/* An aligned table on standard output. Add the cells row by row; what is unprintable is escaped. */
#ifndef ALLOT_CLI_GRID_H
#define ALLOT_CLI_GRID_H

#include "base/buffer.h"

enum { GRID_COLUMNS_MAX = 16 };

struct grid_cell {
    size_t size, width; /* In bytes, and in a terminal's columns. */
};

struct grid {
    size_t n_columns;
    bool right[GRID_COLUMNS_MAX];
    size_t widths[GRID_COLUMNS_MAX]; /* Once it has been flushed. */
    bool flushed;
    VECTOR(struct grid_cell) cells; /* From the headings on. */
    struct buffer text;             /* Theirs, each ended by a NUL. */
};

/* Headings are separated by commas, and one that starts with '>' is aligned to the right. */
void grid_init(struct grid *grid, const char *headings);
void grid_close(struct grid *grid);

/* "" shows as "-". */
void grid_text(struct grid *grid, const char *text);

/* The value over `scale`, a power of ten. Below 0 is unknown. */
void grid_number(struct grid *grid, int64_t value, int64_t scale);

/* With enough decimals to tell a little from nothing. */
void grid_gpu_hours(struct grid *grid, double hours);

/* For numbers and our own words: up to 63 bytes. */
void grid_printf(struct grid *grid, const char *format, ...) PRINTF_LIKE(2);

/* For a long listing: prints the rows so far and forgets them. Later rows may widen a column. */
void grid_flush(struct grid *grid);

/* Prints the rest, and closes the grid. */
void grid_finish(struct grid *grid);

#endif
