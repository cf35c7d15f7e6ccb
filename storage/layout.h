/* Where disk.h's vote, log, checkpoint and records lie in the tables. Private to this room. */
#ifndef ALLOT_STORAGE_LAYOUT_H
#define ALLOT_STORAGE_LAYOUT_H

#include "storage/tables.h"

void layout_write(struct transaction *transaction, const struct disk_write *write);

struct disk_vote layout_load(const struct tables *tables, entry_visitor *visit, void *context);
struct disk_view *layout_open_view(const struct tables *tables);

/* Ends the process unless the log and the records are whole. */
void layout_verify(const struct tables *tables);

#endif
