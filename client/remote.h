/* The client's end of a console (wire/console.h). It touches no local descriptor and never blocks,
 * so one loop can drive any number of them. */
#ifndef ALLOT_CLIENT_REMOTE_H
#define ALLOT_CLIENT_REMOTE_H

#include "client/link.h"
#include "wire/console.h"

enum { REMOTE_SIGNALS_MAX = 16 };

struct remote {
    /* The caller adds to `in`, takes from `out`, and keeps the size up to date. */
    struct outbox in;
    struct inbox out[LANES]; /* But for LANE_IN. */
    int64_t rows, columns;

    /* For the caller to read. */
    const struct console_start *start; /* NULL for the job's terminal. */
    struct link *link;                 /* NULL while it needs a stream. */
    bool greeted;                      /* The shim has answered on this stream. */
    struct console_join join;          /* `resume` says that it has on any. */
    struct console_state state;

    /* Private. */
    struct console_wish told;
    bool leaving, start_sent;
    int signals[REMOTE_SIGNALS_MAX]; /* A ring. */
    int64_t n_signals;
    int64_t pinged_ms, unanswered_ms; /* The second is 0 if the shim has been heard since. */
    char failure[REASON_BYTES_MAX];
};

/* For a new process, or with NULL for the job's terminal. Borrows `start`. */
void remote_init(struct remote *remote, const struct console_start *start);
void remote_close(struct remote *remote);

/* Whether the message that starts the process is within its limit. */
bool remote_check_start(const struct console_start *start, struct error *error);

/* Takes the link of a stream that was opened with STREAM_CONSOLE. */
void remote_connect(struct remote *remote, struct link *link);

/* Sends and receives what it can. Call it when the link is ready, after any change, and by
 * remote_due_ms. On failure the link is closed; after ERROR_UNAVAILABLE or ERROR_BUSY another may
 * work. */
bool remote_exchange(struct remote *remote, struct error *error);
int64_t remote_due_ms(const struct remote *remote);

/* Queues a signal for the process's group. Beyond REMOTE_SIGNALS_MAX waiting, it is dropped. */
void remote_signal(struct remote *remote, int number);
bool remote_has_signals_waiting(const struct remote *remote);

/* Says so at the next exchange, and the shim then closes the stream. That detaches from the job's
 * terminal, and hangs up on any other process. */
void remote_leave(struct remote *remote);

#endif
