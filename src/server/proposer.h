/* Gathers the commands and reads into log entries, and tells each how it went. */
#ifndef ALLOT_SERVER_PROPOSER_H
#define ALLOT_SERVER_PROPOSER_H

#include "server/session.h"
#include "wire/entry.h"

struct leader;
struct waiter;

/* For a command, `error` is NULL if it was accepted. A read gets neither receipt nor error. */
typedef void waiter_done(struct leader *leader, struct waiter *waiter,
                         const struct receipt *receipt, const struct error *error);

struct waiter {
    waiter_done *done; /* Not called if the leadership is lost. */
    struct pending
        pending; /* Closed afterwards; its session is NULL for the leader's own commands. */
    int64_t kind;
    struct bytes body; /* The proposer keeps a copy. */
    int64_t user;      /* That it counts against, or 0. */
    int64_t jobs;      /* That it makes or names, as counted against the user. */
};

/* Zero is an idle proposer. */
struct proposer {
    struct batch *batches; /* Oldest first: those in the log, then those still being filled. */
    struct batch *unsent;  /* The first of the latter. */
    size_t in_flight;
    size_t users_writing, crowd; /* Users' commands in all batches: now, and the most of late. */
    int64_t proposed_ms;         /* The last time, by the monotonic clock. */
    size_t bytes;                /* In all of them. */
};

void proposer_close(struct proposer *proposer);

/* Whether users' requests should be turned away for now. */
bool proposer_is_overloaded(const struct proposer *proposer);

/* The command's body is the waiter's. */
void proposer_add_command(struct proposer *proposer, struct entry_command command,
                          struct waiter waiter);

/* Waits for an entry that is proposed after now. */
void proposer_add_read(struct proposer *proposer, struct waiter waiter);

/* Proposes what has gathered: at once if nothing is in flight and no crowd is on its way back, and
 * otherwise a moment after the last entry. Returns when to call again, or 0 if only an entry or a
 * request can change anything. */
int64_t proposer_flush(struct proposer *proposer, int64_t time_ms, int64_t monotonic_ms,
                       int64_t (*propose)(void *context, struct bytes entry), void *context);

/* As entry `index` is applied: after each of its commands, and then once after them all. */
void proposer_command_applied(struct proposer *proposer, struct leader *leader, int64_t index,
                              size_t position, const struct receipt *receipt,
                              const struct error *error);
void proposer_entry_applied(struct proposer *proposer, struct leader *leader, int64_t index);

#endif
