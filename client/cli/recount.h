/* Works out again, from the ledger's lines alone, what a cluster says that it has charged. */
#ifndef ALLOT_CLI_RECOUNT_H
#define ALLOT_CLI_RECOUNT_H

#include "base/arena.h"
#include "core/line.h"
#include "core/tally.h"
#include "wire/ledger_views.h"

/* Set the first two, and zero the rest. */
struct recount {
    const struct usage_view *usage;
    const struct windows_view *windows; /* Of the same line or a later one. */

    int64_t totals[UNITS][USAGE_SERIES];
    struct counted_pool *pools, *last_pool;
    struct counted_account *accounts;
    struct arena arena;
};

void recount_close(struct recount *recount);

/* Takes each line that the chain has accepted, up to the one that the windows are of. */
void recount_add(struct recount *recount, const struct line *line);

/* Fails with ERROR_MALFORMED, naming the first figure that differs. */
bool recount_compare(struct recount *recount, struct error *error);

#endif
