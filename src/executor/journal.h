/* What the node has run, for a cluster that is restored from a backup and has forgotten. Each live
 * attempt is described in its record's file, after the record. When it is released that is added,
 * with its end, to the spool's `journal`, of which the last 1 to 2 MiB are kept. None of it is
 * synced, and a failure to write it costs only this knowledge. */
#ifndef ALLOT_EXECUTOR_JOURNAL_H
#define ALLOT_EXECUTOR_JOURNAL_H

#include "base/arena.h"
#include "core/claim.h"
#include "executor/spool.h"
#include "wire/messages.h"

struct attempt;

void journal_note_launch(const struct spool *spool, const struct assignment *assignment);
void journal_note_stop(const struct spool *spool, struct attempt_id id, int64_t stop);

/* Before its live files are removed. */
void journal_note_release(const struct spool *spool, const struct attempt *attempt);

/* Every attempt in the table that has been launched, and those in the journal. */
struct census journal_census(const struct spool *spool, const struct attempt *attempts,
                             struct arena *arena);

#endif
