#include "client/cli/grid.h"

#include <libsmartcols.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "client/cli/print.h"

static const char gap[] = "  ";

static void end_cell(struct grid *grid, size_t start, size_t width)
{
    VECTOR_PUSH(&grid->cells, (struct grid_cell){grid->text.size - start, width});
    buffer_add_byte(&grid->text, 0);
}

static void add_ascii(struct grid *grid, const char *text, size_t size)
{
    buffer_add(&grid->text, text, size);
    end_cell(grid, grid->text.size - size, size);
}

void grid_init(struct grid *grid, const char *headings)
{
    /* Names are UTF-8 whatever the user's locale, and their widths come from this one. */
    setlocale(LC_CTYPE, "C.UTF-8");
    *grid = (struct grid){0};
    while (*headings) {
        ALLOT_ASSERT(grid->n_columns < GRID_COLUMNS_MAX);
        grid->right[grid->n_columns++] = *headings == '>';
        headings += *headings == '>';
        size_t size = strcspn(headings, ",");
        add_ascii(grid, headings, size);
        headings += size + (headings[size] != 0);
    }
}

void grid_close(struct grid *grid)
{
    buffer_close(&grid->text);
    free(grid->cells.items);
    *grid = (struct grid){0};
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    while (*text) {
        uint32_t point;
        text += utf8_decode(text, &point);
        width += (size_t)max_i64(wcwidth((wchar_t)point), 0);
    }
    return width;
}

void grid_text(struct grid *grid, const char *text)
{
    size_t start = grid->text.size, plain = 0;
    text = *text ? text : "-";
    while (text[plain] >= ' ' && text[plain] <= '~')
        plain++;
    if (!text[plain]) {
        add_ascii(grid, text, plain);
        return;
    }
    text_escape(&grid->text, text);
    end_cell(grid, start, width_of(buffer_text(&grid->text) + start));
}

void grid_number(struct grid *grid, int64_t value, int64_t scale)
{
    size_t start = grid->text.size;
    if (value < 0)
        buffer_add_byte(&grid->text, '-');
    else if (value % scale == 0)
        buffer_add_int(&grid->text, value / scale);
    else
        buffer_add_text(&grid->text, show_decimal(value, scale).text);
    end_cell(grid, start, grid->text.size - start);
}

void grid_printf(struct grid *grid, const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    grid_text(grid, text);
}

void grid_gpu_hours(struct grid *grid, double hours)
{
    if (hours > 0 && hours < 0.001)
        grid_text(grid, "<0.001");
    else
        grid_printf(grid, "%.*f", hours > 0 && hours < 1 ? 3 : 1, hours);
}

/* Returns where the next row's text begins. */
static const char *add_row(struct buffer *out, const struct grid *grid,
                           const struct grid_cell *cells, const char *text)
{
    size_t room = 0;
    for (size_t i = 0; i < grid->n_columns; i++)
        room += grid->widths[i] - cells[i].width + cells[i].size + strlen(gap);
    uint8_t *start = memset(buffer_reserve(out, room), ' ', room), *next = start, *end = start;
    for (size_t i = 0; i < grid->n_columns; text += cells[i++].size + 1) {
        size_t spare = grid->widths[i] - cells[i].width;
        end = mempcpy(next + (grid->right[i] ? spare : 0), text, cells[i].size);
        next += spare + cells[i].size + strlen(gap);
    }
    *end++ = '\n';
    out->size += (size_t)(end - start);
    return text;
}

/* libsmartcols takes half a second over 100,000 jobs, so a long listing is padded here. */
void grid_flush(struct grid *grid)
{
    const struct grid_cell *cells = grid->cells.items;
    for (size_t row = 0; row < grid->cells.count; row += grid->n_columns)
        for (size_t i = 0; i < grid->n_columns; i++)
            if (cells[row + i].width > grid->widths[i])
                grid->widths[i] = cells[row + i].width;
    struct buffer out = {0};
    const char *text = buffer_text(&grid->text);
    for (size_t row = 0; row < grid->cells.count; row += grid->n_columns)
        text = add_row(&out, grid, cells + row, text);
    print_bytes(buffer_bytes(&out));
    buffer_close(&out);
    grid->text.size = grid->cells.count = 0;
    grid->flushed = true;
}

static void print_whole(struct grid *grid)
{
    struct libscols_table *table = scols_new_table();
    ALLOT_ASSERT(table);
    scols_table_set_column_separator(table, gap);
    scols_table_enable_noencoding(table, 1);
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* Never cut a name short. */
    struct libscols_line *line = NULL;
    const char *cell = buffer_text(&grid->text);
    for (size_t i = 0; i < grid->cells.count; i++, cell += strlen(cell) + 1) {
        size_t column = i % grid->n_columns;
        if (i < grid->n_columns) {
            scols_table_new_column(table, cell, 0, grid->right[column] ? SCOLS_FL_RIGHT : 0);
            continue;
        }
        line = column ? line : scols_table_new_line(table, NULL);
        scols_line_set_data(line, column, cell);
    }
    scols_print_table(table);
    scols_unref_table(table);
}

void grid_finish(struct grid *grid)
{
    ALLOT_ASSERT(grid->cells.count % grid->n_columns == 0);
    /* libsmartcols prints no headings over an empty table. */
    if (grid->flushed || grid->cells.count == grid->n_columns)
        grid_flush(grid);
    else
        print_whole(grid);
    grid_close(grid);
}
