/* A line of shell that a replica runs, in a session of its own. No call here waits for it, and
 * starting one does not copy the replica's memory. */
#ifndef ALLOT_SERVER_HOOK_H
#define ALLOT_SERVER_HOOK_H

#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

enum { HOOK_LINE_BYTES_MAX = 200 };

/* Set the first four, and zero the rest. The lists are borrowed, and end with NULL. */
struct hook {
    const char *command;
    const char **arguments; /* Its "$@". */
    const char **settings;  /* NAME=VALUE, over the replica's own environment. */
    struct buffer input;    /* May hold keys. */

    pid_t pid; /* 0 until it has started. */
    int output;
    int64_t limit_ms, deadline_ms;
    char line[HOOK_LINE_BYTES_MAX + 1]; /* The start of the last that it printed. */
    size_t column, word;
};

/* It is killed after `limit_ms`, even if the replica has gone by then. */
bool hook_start(struct hook *hook, int64_t limit_ms, struct error *error);

/* NULL while it runs, and then once "" or its failure, which reads on from its name. Any word of
 * its output that could be a key is left out. */
const char *hook_poll(struct hook *hook, struct arena *arena);

/* Leaves it running. */
void hook_close(struct hook *hook);

#endif
