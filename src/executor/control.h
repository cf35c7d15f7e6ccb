/* The Unix socket between the executor and a shim. The executor sends one-byte orders, and the shim
 * sends its record: on connection, and after each change. The socket is also how a shim is known to
 * be alive, so no pid is trusted for that: it listens from before the shim has the attempt until
 * the shim has done with it.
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
    ORDER_TASK = 10,     /* To the nursery or a spare shim: see to the task that comes with this. */
};

/* The descriptors that come with an order: a console's socket, or a task's listener and file. */
struct parcel {
    int socket, file; /* -1 where there is none. */
};

/* These return a non-blocking descriptor, or -1. Connecting to a shim that has gone is
 * ERROR_NOT_FOUND, and only the listener's own user is accepted. */
int control_listen(const char *root, struct attempt_id id, struct error *error);
int control_connect(const char *root, struct attempt_id id, struct error *error);
int control_accept(int listener);

/* False if it was not sent. A peer that has gone shows at the next receive. */
bool control_send_order(int socket, enum order order);
bool control_send_record(int socket, const struct record *record);

/* Sends ORDER_TASK without waiting. False leaves the reason in errno. */
bool control_send_task(int socket, struct parcel task);

/* From a shim that has done with its attempt, and would take another on this connection. */
bool control_send_offer(int socket);

/* Sends ORDER_CONSOLE. Returns our end of its socket, which does not block, or -1. */
int control_open_console(int socket);

/* From a shim: a process of its job, on `caller`, wants a console on another rank. This never takes
 * up the room that a record needs. */
bool control_send_caller(int socket, int caller, int64_t rank);

struct passed_caller {
    int socket; /* -1 if a record came instead. */
    int64_t rank;
};

enum control_result { CONTROL_NOTHING, CONTROL_RECEIVED, CONTROL_OFFERED, CONTROL_CLOSED };

/* The caller closes what is in the parcel. */
enum control_result control_receive_order(int socket, enum order *order, struct parcel *parcel);
void parcel_close(struct parcel parcel);

/* On CONTROL_RECEIVED, the arena has been reset and holds the record's text, or else the
 * caller's socket is ours. CONTROL_OFFERED is the last that comes of an attempt. */
enum control_result control_receive_record(int socket, struct record *record, struct arena *arena,
                                           struct passed_caller *caller);

#endif
