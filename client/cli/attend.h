/* Joins this process's standard streams and signals to a console in a running job, through
 * failovers and restarts of the executor. */
#ifndef ALLOT_CLI_ATTEND_H
#define ALLOT_CLI_ATTEND_H

#include "client/cli/cli.h"
#include "wire/console.h"

struct remote;

enum visit_end {
    VISIT_EXITED,   /* The process did, and all its output has been written. */
    VISIT_LEFT,     /* By the keys, or because of `signal`. */
    VISIT_JOB_GONE, /* The attempt ended while we were out of touch. */
};

/* Set the first group and zero the rest. */
struct visit {
    const struct job_view *job; /* Its last attempt is the one. */
    int64_t rank;
    const struct console_start *start; /* NULL for the job's terminal. */
    bool no_input;
    /* If set, it takes the place of our standard streams: it is called after every exchange, to
     * take all of the remote's output and add to its input. */
    bool (*converse)(void *context, struct remote *remote, struct error *error);
    void *context;

    enum visit_end end;
    int exit_code, signal;
    int64_t shown_bytes; /* How far into the standard output we came. */
};

bool attend(struct cli *cli, struct visit *visit);

#endif
