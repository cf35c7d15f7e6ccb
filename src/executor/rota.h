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

    /* Private. */
    const struct principal *principal;
    struct dice dice;
    size_t replica;
    int64_t complained_ms;
};

/* Starts at a random replica. The principal is borrowed. */
void rota_init(struct rota *rota, const char **replicas, size_t n_replicas, const char *book_path,
               const struct principal *principal);
void rota_close(struct rota *rota);

/* Does nothing unless the address is in the book. */
void rota_turn_to(struct rota *rota, const char *address);

/* Logs an outage when it begins and when its cause changes, not at each try. */
void rota_complain(struct rota *rota, const struct error *why);

/* Complains, and turns to the next replica. Returns the pause before it should be dialled. */
int64_t rota_advance(struct rota *rota, const struct error *why);

/* How long to wait for a ping's answer. It doubles with each round of the replicas that fails, so a
 * slow network is not given up. */
int64_t rota_patience_ms(const struct rota *rota);

/* From half of `ms` to all of it. */
int64_t rota_jitter(struct rota *rota, int64_t ms);

#endif
