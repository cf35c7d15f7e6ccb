#include "client/cli/ledger_csv.h"

#include <string.h>

#include "base/calendar.h"
#include "base/csv_writer.h"
#include "core/line.h"

/* A window is only in a pool's lines, and goes with their other details. */
enum { COLUMN_KEYS = LINE_WINDOW_MS, SECONDS_AT = sizeof "2026-03-01T09:30:" - 1 };

void ledger_csv_close(struct ledger_csv *csv)
{
    buffer_close(&csv->out);
    buffer_close(&csv->text);
    buffer_close(&csv->others);
}

void ledger_csv_add_headings(struct ledger_csv *csv)
{
    struct csv_writer writer = {.out = &csv->out};
    for (int key = 0; key < COLUMN_KEYS; key++) {
        csv_put_text(&writer, line_key_name(key));
        if (key == LINE_TIME_MS)
            csv_put_text(&writer, "time");
    }
    csv_put_text(&writer, "details");
    csv_end_row(&writer);
}

/* Asking the C library for each line's local time would take longer than all the rest. */
static struct bytes local_time(struct ledger_csv *csv, int64_t ms)
{
    char *text = csv->minute_shown.text;
    if (!*text || csv->minute != ms / MINUTE_MS) {
        csv->minute = ms / MINUTE_MS;
        csv->minute_shown = show_time(csv->minute * MINUTE_MS);
    }
    int seconds = (int)(ms % MINUTE_MS / SECOND_MS);
    text[SECONDS_AT] = (char)('0' + seconds / 10);
    text[SECONDS_AT + 1] = (char)('0' + seconds % 10);
    return bytes_of_text(text);
}

static void put_value(struct ledger_csv *csv, struct csv_writer *writer, const struct line *line,
                      enum line_key key)
{
    struct bytes value = line->values[key], text;
    if (!value.size || value.data[0] == 'n') {
        csv_put_plain(writer, (struct bytes){0});
    } else if (line_text(line, key, &text)) {
        if (memchr(text.data, '\\', text.size)) {
            csv->text.size = 0;
            line_unescape(&csv->text, text);
            text = buffer_bytes(&csv->text);
        }
        csv_put_bytes(writer, text);
    } else {
        (value.data[0] == '[' || value.data[0] == '{' ? csv_put_bytes : csv_put_plain)(writer,
                                                                                       value);
    }
}

static void put_details(struct ledger_csv *csv, struct csv_writer *writer, const struct line *line)
{
    for (int key = COLUMN_KEYS; key < LINE_KEYS; key++)
        if (line->values[key].size)
            buffer_printf(&csv->others, "%s\"%s\":%.*s", csv->others.size ? "," : "",
                          line_key_name(key), (int)line->values[key].size, line->values[key].data);
    csv->text.size = 0;
    if (csv->others.size) {
        buffer_add_byte(&csv->text, '{');
        buffer_add(&csv->text, csv->others.data, csv->others.size);
        buffer_add_byte(&csv->text, '}');
    }
    csv_put_bytes(writer, buffer_bytes(&csv->text));
}

bool ledger_csv_add(struct ledger_csv *csv, struct bytes line, struct error *error)
{
    struct csv_writer writer = {.out = &csv->out};
    struct line read;
    int64_t time_ms;
    csv->others.size = 0;
    if (!line_read(line, &read, &csv->others, error))
        return false;
    line_number(&read, LINE_TIME_MS, &time_ms);
    for (int key = 0; key < COLUMN_KEYS; key++) {
        put_value(csv, &writer, &read, (enum line_key)key);
        if (key == LINE_TIME_MS)
            csv_put_plain(&writer, local_time(csv, time_ms));
    }
    put_details(csv, &writer, &read);
    csv_end_row(&writer);
    return true;
}
