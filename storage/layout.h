/* Where disk.h's vote, checkpoint and records lie in the tables. Private to this room. */
#ifndef ALLOT_STORAGE_LAYOUT_H
#define ALLOT_STORAGE_LAYOUT_H

#include "storage/journal.h"
#include "storage/tables.h"

/* Any write but one of entries. The transaction must also put the bounds that go with it. */
void layout_write(struct transaction *transaction, const struct disk_write *write);
void layout_put_bounds(struct transaction *transaction, struct journal_bounds bounds);

struct journal_bounds layout_load(const struct tables *tables, struct disk_vote *vote);
struct disk_view *layout_open_view(const struct tables *tables);

/* These end the process unless what they read is whole. */
void layout_verify_meta(struct transaction *transaction);
void layout_verify_records(struct transaction *transaction, const _Atomic bool *is_abandoned);

#endif
