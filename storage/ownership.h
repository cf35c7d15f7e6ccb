/* Who may use a data directory. Private to this room. */
#ifndef ALLOT_STORAGE_OWNERSHIP_H
#define ALLOT_STORAGE_OWNERSHIP_H

#include "storage/store.h"
#include "storage/tables.h"

/* Makes the directory and returns a descriptor that holds its lock, or -1. */
int ownership_lock(const char *directory, struct error *error);

/* Opens the tables if they are this member's, or new, and then also makes the log's file. */
bool ownership_open_tables(const struct store_options *options, struct tables *tables,
                           uint32_t *log_seal, struct error *error);

#endif
