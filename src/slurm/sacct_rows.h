/* Cuts `sacct --parsable2` output into rows. sacct quotes nothing, so a name or a comment may hold
 * the separator or a line break, which the one reader of tables cannot follow. Here the cells whose
 * form is known show where such text ends. */
#ifndef ALLOT_SLURM_SACCT_ROWS_H
#define ALLOT_SLURM_SACCT_ROWS_H

#include "base/arena.h"
#include "base/error.h"

enum sacct_column {
    SACCT_ID,
    SACCT_RAW_ID,
    SACCT_SUBMIT,
    SACCT_ELIGIBLE,
    SACCT_START,
    SACCT_END,
    SACCT_ELAPSED,
    SACCT_RAW_ELAPSED,
    SACCT_LIMIT,
    SACCT_RAW_LIMIT,
    SACCT_STATE,
    SACCT_ALLOCATED,
    SACCT_REQUESTED,
    SACCT_NODES,
    SACCT_ACCOUNT,
    SACCT_USER,
    SACCT_PARTITION,
    SACCT_QOS,
    SACCT_CLUSTER,
    SACCT_COLUMNS,
};

enum sacct_fault { SACCT_SOUND, SACCT_HEADER, SACCT_UNREADABLE, SACCT_AMBIGUOUS };

struct sacct_row {
    size_t line;
    enum sacct_fault fault;
    const char *cells[SACCT_COLUMNS]; /* Trimmed; "" for a column that is not there. */
};

/* For a row without a fault. */
const char *sacct_row_id(const struct sacct_row *row);
bool sacct_row_is_step(const struct sacct_row *row);

/* Calls `take` for each row after the header, not always in order. The row lasts for that call.
 * Only a file without a usable header fails. */
bool sacct_read_rows(const char *path, void (*take)(void *context, const struct sacct_row *row),
                     void *context, struct error *error);

#endif
