/* Which replica an executor tries next, how long it waits first, and what it logs of an outage. */
#ifndef ALLOT_EXECUTOR_ROTA_H
#define ALLOT_EXECUTOR_ROTA_H

#include "base/dice.h"
#include "config/address_book.h"
#include "wire/channel.h"

struct rota {
    struct address_book book;
    const char *address;       /* Of the replica in use, or to be dialled next. */
    int64_t failures;          /* In a row. */
    enum error_code complaint; /* The cause last logged; ERROR_NONE between outages. */
    int64_t spread_ms;         /* From the last welcome. */
    int64_t leaderless_ms;     /* Since when this replica has had no leader, or 0. */

    /* Private. */
    const struct principal *principal;
    struct dice dice;
    size_t replica;
    int64_t complained_ms;
    int64_t slow_dials; /* Among the `failures`. */
    bool goes_backwards;
};

/* Starts at a random replica. The principal is borrowed. */
void rota_init(struct rota *rota, const char **replicas, size_t n_replicas, const char *book_path,
               const struct principal *principal);
void rota_close(struct rota *rota);

/* Does nothing unless the address is in the book. */
void rota_turn_to(struct rota *rota, const char *address);

/* Logs an outage when it begins and when its cause changes, not at each try. */
void rota_complain(struct rota *rota, const struct error *why);

enum parting {
    PARTING_ABRUPT,    /* So every node on that replica may have seen it at the same moment. */
    PARTING_SILENT,    /* The replica stopped answering, which each node notices in its own time. */
    PARTING_SLOW_DIAL, /* The handshake was not done in time. */
};

/* Complains, and turns to the next replica. Returns the pause before it should be dialled. */
int64_t rota_advance(struct rota *rota, const struct error *why, enum parting parting);

/* The replica has no leader. Returns the pause before it should be asked again, or 0 to leave it.
 * A large cluster's nodes wait out a slow election, which their handshakes would only slow more. */
int64_t rota_stay_ms(struct rota *rota, int64_t now_ms);

/* A connection has lasted, so the back-off starts afresh. */
void rota_settle(struct rota *rota);

/* How long to wait for a handshake. It also doubles with each that runs out: giving up on a replica
 * that is working through a queue of them only lengthens the queue. */
int64_t rota_dial_ms(const struct rota *rota);

/* How long to wait for a ping's answer. It doubles with each round of the replicas that fails, so a
 * slow network is not given up. */
int64_t rota_patience_ms(const struct rota *rota);

/* From half of `ms` to all of it. */
int64_t rota_jitter(struct rota *rota, int64_t ms);

#endif
