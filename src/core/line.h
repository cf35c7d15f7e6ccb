/* Reads a ledger line in place, with no allocation: building a tree for each line would cost
 * several times as much as hashing it. It accepts just the JSON objects of RFC 8259. */
#ifndef ALLOT_CORE_LINE_H
#define ALLOT_CORE_LINE_H

#include <string.h>

#include "base/buffer.h"
#include "base/error.h"

/* The members that sums and checks depend on, and CSV's columns, in this order. */
enum line_key {
    LINE_SEQ,
    LINE_TIME_MS,
    LINE_KIND,
    LINE_BY,
    LINE_JOB,
    LINE_ATTEMPT,
    LINE_BUDGET,
    LINE_POOL,
    LINE_USER,
    LINE_BUDGET_ID,
    LINE_MILLI_GPUS,
    LINE_FROM_MS,
    LINE_TO_MS,
    LINE_ALLOCATED,
    LINE_FINAL,
    LINE_PREV,
    LINE_REASON,
    LINE_WINDOW_MS,
    LINE_BOOKING,
    LINE_MILLI_CPUS,
    LINE_KEYS,
};

const char *line_key_name(enum line_key key);

struct line {
    struct bytes values[LINE_KEYS]; /* As they are spelled; empty if absent. */
    int64_t numbers[LINE_KEYS];     /* Below 0 for any other value. */
};

/* Fails with ERROR_MALFORMED. If `others` is not NULL, the other members are added to it as they
 * are spelled, with commas between. */
bool line_read(struct bytes text, struct line *line, struct buffer *others, struct error *error);

/* These three are false if the member is missing or of another type. */
bool line_bool(const struct line *line, enum line_key key, bool *value);

/* Whole, and 0 or more. */
static inline bool line_number(const struct line *line, enum line_key key, int64_t *number)
{
    *number = max_i64(line->numbers[key], 0);
    return line->values[key].size && line->numbers[key] >= 0;
}

/* Still escaped. */
static inline bool line_text(const struct line *line, enum line_key key, struct bytes *text)
{
    struct bytes value = line->values[key];
    bool is_text = value.size && value.data[0] == '"';
    *text = is_text ? (struct bytes){value.data + 1, value.size - 2} : (struct bytes){0};
    return is_text;
}

static inline bool line_is_kind(const struct line *line, const char *kind)
{
    struct bytes text;
    return line_text(line, LINE_KIND, &text) && text.size == strlen(kind) &&
           !memcmp(text.data, kind, strlen(kind));
}

/* Adds what line_text gave, with its escapes undone. */
void line_unescape(struct buffer *out, struct bytes text);

#endif
