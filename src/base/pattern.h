/* The names of a job's output files, with `%j` and the like for what differs between jobs. */
#ifndef ALLOT_BASE_PATTERN_H
#define ALLOT_BASE_PATTERN_H

#include "base/buffer.h"
#include "base/error.h"

enum { PATTERN_BYTES_MAX = 4096 };

struct pattern_values {
    int64_t job, attempt, rank;
    int64_t array, array_index; /* Outside an array these are 0, and %A is the job's id. */
    const char *name, *unix_user, *host;
};

/* Adds the file's name to `out`. A width before a number's letter, as in %4j, pads it with zeros. A
 * slash in a name becomes '_'. An unknown letter is ERROR_USAGE. */
bool pattern_expand(struct buffer *out, const char *pattern, const struct pattern_values *values,
                    struct error *error);

/* Whether pattern_expand would take it. NULL is taken. */
bool pattern_check(const char *pattern, struct error *error);

#endif
