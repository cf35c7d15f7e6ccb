/* The Unix socket between the executor and a shim. The executor sends one-byte orders, and the shim
 * sends its record: on connection, and after each change. The socket is also how a shim is known to
 * be alive, so no pid is trusted for that: it listens from before the shim starts until it exits.
 */
#ifndef ALLOT_EXECUTOR_CONTROL_H
#define ALLOT_EXECUTOR_CONTROL_H

#include "executor/record.h"

/* A shim may be older than its executor, so these numbers are never reused. */
enum order {
    ORDER_NOTICE = 1,    /* Send the stop notice, and kill after the grace. */
    ORDER_KILL = 2,      /* Kill at once, record the attempt as lost, and exit. */
    ORDER_WATCH = 3,     /* Send the record once there is output that it has not been sent for. */
    ORDER_END_GRACE = 4, /* Kill now, as at the end of the grace. */
    ORDER_CONSOLE = 8,   /* Serve a client of a console, on the socket that comes with this. */
    ORDER_FINISH = 9,    /* Rank 0, which it was held for, has ended: kill at once. */
};

/* These return a non-blocking descriptor, or -1. Connecting to a shim that has gone is
 * ERROR_NOT_FOUND, and only the listener's own user is accepted. */
int control_listen(const char *root, struct attempt_id id, struct error *error);
int control_connect(const char *root, struct attempt_id id, struct error *error);
int control_accept(int listener);

/* False if it was not sent. A peer that has gone shows at the next receive. */
bool control_send_order(int socket, enum order order);
bool control_send_record(int socket, const struct record *record);

/* Sends ORDER_CONSOLE. Returns our end of its socket, which does not block, or -1. */
int control_open_console(int socket);

/* From a shim: a process of its job, on `caller`, wants a console on another rank. This never takes
 * up the room that a record needs. */
bool control_send_caller(int socket, int caller, int64_t rank);

struct passed_caller {
    int socket; /* -1 if a record came instead. */
    int64_t rank;
};

enum control_result { CONTROL_NOTHING, CONTROL_RECEIVED, CONTROL_CLOSED };

/* `passed` gets the descriptor that came with it, for the caller to close, or -1. */
enum control_result control_receive_order(int socket, enum order *order, int *passed);

/* On CONTROL_RECEIVED, the arena has been reset and holds the record's text, or else the
 * caller's socket is ours. */
enum control_result control_receive_record(int socket, struct record *record, struct arena *arena,
                                           struct passed_caller *caller);

#endif
