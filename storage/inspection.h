/* The check that the tables are whole, which ends the process if they are not. It takes as long as
 * reading the file, and the ledger only grows; so the records of a large file are checked by a
 * thread, soon after the start. Private to this room. */
#ifndef ALLOT_STORAGE_INSPECTION_H
#define ALLOT_STORAGE_INSPECTION_H

#include "base/thread.h"
#include "storage/tables.h"

/* Zero is one that has not begun. */
struct inspection {
    const struct tables *tables;
    struct thread thread;
    int64_t delay_ms;
    _Atomic bool is_abandoned;
};

/* Checks the live records too, now or after the delay, as `defers_records` says. */
bool inspection_begin(struct inspection *inspection, const struct tables *tables, int64_t delay_ms,
                      struct error *error);
void inspection_end(struct inspection *inspection);

#endif
