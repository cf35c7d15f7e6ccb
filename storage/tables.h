/* LMDB's tables, with a checksum on every value. Private to this room. Whatever returns no error
 * ends the process on one. */
#ifndef ALLOT_STORAGE_TABLES_H
#define ALLOT_STORAGE_TABLES_H

#include <lmdb.h>

#include "base/error.h"
#include "storage/disk.h"

enum table { TABLE_META, TABLE_RECORDS_0, TABLE_RECORDS_1, TABLE_COUNT };

/* A set of records is one of LMDB's trees for each first byte of a key, the last being shared. LMDB
 * fills a page only when keys are added at its end, and otherwise leaves it half empty. */
enum { TABLE_SHARDS = 128 };

struct tables {
    char *directory;
    MDB_env *environment;
    MDB_dbi handles[TABLE_COUNT][TABLE_SHARDS];
    size_t checked_at_once_bytes; /* Set it before opening. */
    bool defers_records; /* The file was larger, so opening checked every page but theirs. */
};

enum { TRANSACTION_CURSORS = 16 };

struct transaction {
    const struct tables *tables;
    MDB_txn *handle;
    bool writes;
    /* Where the last key with each first byte was. The next is usually on the same page. */
    MDB_cursor *cursors[TRANSACTION_CURSORS];
};

bool tables_open(struct tables *tables, const char *directory, struct error *error);
void tables_close(struct tables *tables);

/* LMDB trusts its pages, so a damaged one can crash it. While `suspect`, report a crash as that. */
void tables_suspect(const char *directory, bool suspect);

_Noreturn void tables_damaged(const struct tables *tables, const char *what);

/* Checks how all the pages fit together, beside any writer, and returns a reader of just those. */
struct transaction tables_check_pages(const struct tables *tables,
                                      const _Atomic bool *is_abandoned);

struct transaction transaction_read(const struct tables *tables);
struct transaction transaction_write(const struct tables *tables);
void transaction_commit(struct transaction *transaction); /* Durable on return. */
void transaction_abort(struct transaction *transaction);

/* Values are valid until the transaction ends or changes anything. A scan that covers one of LMDB's
 * trees checks that it had as many keys as LMDB believes. */
bool table_get(struct transaction *transaction, enum table table, struct bytes key,
               struct bytes *value);
void table_scan(struct transaction *transaction, enum table table, struct bytes from,
                record_visitor *visit, void *context);

/* The checksum of a value from table_get or table_scan. */
uint32_t table_checksum(struct bytes value);

/* The value is `head` and then `body`. Returns its checksum. */
uint32_t table_put(struct transaction *transaction, enum table table, struct bytes key,
                   struct bytes head, struct bytes body);
void table_remove(struct transaction *transaction, enum table table, struct bytes key);

void table_clear(struct transaction *transaction, enum table table);

#endif
