/* The latest changes that the log has made, for the HTTP stream of events. Every replica applies
 * the same entries, and so numbers the changes alike: a reader can resume on any that still has
 * them. */
#ifndef ALLOT_SERVER_FEED_H
#define ALLOT_SERVER_FEED_H

#include "http/http.h"
#include "server/machine.h"

enum { FEED_CHANGES_MAX = 1 << 16 };

/* Zero is one that has seen nothing. */
struct feed {
    struct change_note *ring;
    int64_t count;             /* Ever added. */
    struct event_cursor floor; /* Of the first change that is kept. Its index is 0 until one is. */
    int64_t ledger_seq;
};

void feed_close(struct feed *feed);

/* The state has been replaced, so what came before is unknown. */
void feed_restart(struct feed *feed, const struct state *state);

/* After each entry. */
void feed_add(struct feed *feed, const struct state *state, int64_t index);

void feed_read(const struct feed *feed, const struct state *state, int64_t applied_index,
               struct event_cursor from, struct event_batch *batch, struct arena *arena);

#endif
