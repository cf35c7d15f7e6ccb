/* The threads that do a store's writes. One takes them in order, and puts all the entries that
 * queued during one sync into the next. It leaves each checkpoint to the other, so that entries do
 * not wait for it. Private to this room. */
#ifndef ALLOT_STORAGE_WRITER_H
#define ALLOT_STORAGE_WRITER_H

#include "storage/journal.h"
#include "storage/store.h"
#include "storage/tables.h"

struct writer;

/* Borrows the tables and the journal. */
struct writer *writer_open(const struct tables *tables, struct journal *journal,
                           const struct store_options *options, struct error *error);

/* Finishes the queued writes. */
void writer_close(struct writer *writer);

/* As in disk.h. */
void writer_submit(struct writer *writer, struct disk_write *write);
void writer_wait(struct writer *writer);
struct disk_vote writer_load(struct writer *writer, entry_visitor *visit, void *context);

struct store_timing writer_timing(struct writer *writer);

#endif
