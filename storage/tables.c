#include "storage/tables.h"

#include <endian.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "storage/checksum.h"
#include "storage/fault.h"
#include "storage/pages.h"

/* The map is only address space, and LMDB cannot move it under a reader. So it is larger than the
 * file can become, and the file grows inside it. */
#define MAP_BYTES_WANTED (SIZE_MAX > UINT32_MAX ? UINT64_C(1) << 40 : UINT64_C(1) << 30)
enum { MAP_BYTES_MIN = 64 << 20, CHECKSUM_BYTES = 4 };

static const char *const table_names[] = {"meta", "records-0", "records-1"};

static size_t count_shards(enum table table)
{
    return table == TABLE_META ? 1 : TABLE_SHARDS;
}

static size_t shard_of(enum table table, struct bytes key)
{
    return key.size ? (size_t)min_i64(key.data[0], (int64_t)count_shards(table) - 1) : 0;
}

/* A signal's handler can format nothing. */
static char fault_message[ERROR_MESSAGE_MAX];

static void report_fault(int number)
{
    (void)number;
    (void)write_all(STDERR_FILENO, bytes_of_text(fault_message));
    _exit(1);
}

void tables_suspect(const char *directory, bool suspect)
{
    static const int crashes[] = {SIGSEGV, SIGFPE};
    static struct sigaction saved[COUNT_OF(crashes)];
    struct sigaction report = {.sa_handler = report_fault};
    snprintf(fault_message, sizeof fault_message,
             "fatal: the data in %s is damaged, or its disk is full or failing\n", directory);
    sigaction(SIGBUS, &report, NULL);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], suspect ? &report : &saved[i], suspect ? &saved[i] : NULL);
}

_Noreturn void tables_damaged(const struct tables *tables, const char *what)
{
    fault_damage(tables->directory, what);
}

static void on_lmdb_assertion(MDB_env *environment, const char *message)
{
    tables_damaged(mdb_env_get_userctx(environment), message);
}

static void check(const struct tables *tables, const char *doing, int status)
{
    if (status == MDB_SUCCESS)
        return;
    if (status == MDB_MAP_FULL)
        log_fatal("the data in %s has outgrown its map; a restart maps more", tables->directory);
    /* LMDB's own codes are negative. */
    if (status < 0)
        tables_damaged(tables, mdb_strerror(status));
    fault_failure(tables->directory, doing, mdb_strerror(status));
}

static int open_environment(struct tables *tables, size_t map_bytes)
{
    int status = mdb_env_create(&tables->environment);
    if (status != MDB_SUCCESS)
        return status;
    mdb_env_set_userctx(tables->environment, tables);
    mdb_env_set_assert(tables->environment, on_lmdb_assertion);
    mdb_env_set_maxdbs(tables->environment, 1 + 2 * TABLE_SHARDS);
    mdb_env_set_mapsize(tables->environment, map_bytes);
    status = mdb_env_open(tables->environment, tables->directory, MDB_NOTLS, 0600);
    if (status != MDB_SUCCESS) {
        mdb_env_close(tables->environment);
        tables->environment = NULL;
    }
    return status;
}

static struct pages *open_pages(const struct tables *tables)
{
    int file;
    check(tables, "open", mdb_env_get_fd(tables->environment, &file));
    return pages_open(file);
}

static void check_pages(const struct tables *tables, struct pages *pages, const char *skipped,
                        const _Atomic bool *is_abandoned)
{
    const char *damage = pages_find_damage(pages, skipped, is_abandoned);
    pages_close(pages);
    if (damage)
        tables_damaged(tables, damage);
}

struct transaction tables_check_pages(const struct tables *tables, const _Atomic bool *is_abandoned)
{
    /* The writer's lock holds the roots still, and the reader keeps their pages from being reused.
     */
    struct transaction lock = transaction_write(tables), reader = transaction_read(tables);
    struct pages *pages = open_pages(tables);
    transaction_abort(&lock);
    check_pages(tables, pages, NULL, is_abandoned);
    return reader;
}

bool tables_open(struct tables *tables, const char *directory, struct error *error)
{
    tables->directory = must_copy_text(directory);
    size_t map_bytes = MAP_BYTES_WANTED;
    struct statvfs space;
    if (statvfs(directory, &space) == 0)
        while (map_bytes / 2 < (uint64_t)space.f_blocks * space.f_frsize &&
               map_bytes < 16 * MAP_BYTES_WANTED && map_bytes <= SIZE_MAX / 4)
            map_bytes *= 2;
    /* Address space may be rationed, as under `ulimit -v`. */
    int status = open_environment(tables, map_bytes);
    while ((status == ENOMEM || status == EINVAL) && map_bytes > MAP_BYTES_MIN)
        status = open_environment(tables, map_bytes /= 2);
    if (status < 0)
        tables_damaged(tables, mdb_strerror(status));
    if (status != MDB_SUCCESS)
        return FAIL(error, ERROR_SYSTEM, "cannot open the data in %s: %s", directory,
                    mdb_strerror(status));

    MDB_stat all;
    check(tables, "open", mdb_env_stat(tables->environment, &all));
    struct pages *pages = open_pages(tables);
    tables->defers_records = pages_file_bytes(pages) > tables->checked_at_once_bytes;
    check_pages(tables, pages, tables->defers_records ? "records-" : NULL, NULL);

    /* A table whose name is damaged must not be made again, empty. */
    unsigned flags = all.ms_entries ? 0 : MDB_CREATE;
    struct transaction transaction = transaction_write(tables);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        for (size_t shard = 0; shard < count_shards(table); shard++) {
            char name[32];
            snprintf(name, sizeof name, table == TABLE_META ? "%s" : "%s-%zu", table_names[table],
                     shard);
            check(tables, "open",
                  mdb_dbi_open(transaction.handle, name, flags, &tables->handles[table][shard]));
        }
    }
    transaction_commit(&transaction);
    return true;
}

void tables_close(struct tables *tables)
{
    if (tables->environment)
        mdb_env_close(tables->environment);
    free(tables->directory);
}

static struct transaction begin(const struct tables *tables, unsigned flags)
{
    struct transaction transaction = {.tables = tables, .writes = !(flags & MDB_RDONLY)};
    check(tables, "open", mdb_txn_begin(tables->environment, NULL, flags, &transaction.handle));
    return transaction;
}

struct transaction transaction_read(const struct tables *tables)
{
    return begin(tables, MDB_RDONLY);
}

struct transaction transaction_write(const struct tables *tables)
{
    return begin(tables, 0);
}

static void close_cursors(struct transaction *transaction)
{
    for (size_t i = 0; i < TRANSACTION_CURSORS; i++) {
        if (transaction->cursors[i])
            mdb_cursor_close(transaction->cursors[i]);
        transaction->cursors[i] = NULL;
    }
}

void transaction_commit(struct transaction *transaction)
{
    close_cursors(transaction);
    check(transaction->tables, "write", mdb_txn_commit(transaction->handle));
}

void transaction_abort(struct transaction *transaction)
{
    close_cursors(transaction);
    mdb_txn_abort(transaction->handle);
}

static MDB_val to_lmdb(struct bytes bytes)
{
    return (MDB_val){bytes.size, (void *)bytes.data};
}

static struct bytes from_lmdb(MDB_val value)
{
    return (struct bytes){value.mv_data, value.mv_size};
}

static MDB_dbi handle_of(const struct transaction *transaction, enum table table, size_t shard)
{
    return transaction->tables->handles[table][shard];
}

static bool was_found(const struct transaction *transaction, int status)
{
    if (status != MDB_NOTFOUND)
        check(transaction->tables, "read", status);
    return status != MDB_NOTFOUND;
}

uint32_t table_checksum(struct bytes value)
{
    uint32_t stored;
    memcpy(&stored, value.data + value.size, sizeof stored);
    return be32toh(stored);
}

static struct bytes verified(const struct transaction *transaction, MDB_val key, MDB_val stored)
{
    struct bytes value = {stored.mv_data, stored.mv_size - CHECKSUM_BYTES};
    if (stored.mv_size < CHECKSUM_BYTES ||
        table_checksum(value) != checksum_add(checksum_add(0, from_lmdb(key)), value))
        tables_damaged(transaction->tables, "a value does not match its checksum");
    return value;
}

static MDB_cursor *open_cursor(struct transaction *transaction, MDB_dbi handle)
{
    MDB_cursor *cursor;
    check(transaction->tables, "read", mdb_cursor_open(transaction->handle, handle, &cursor));
    return cursor;
}

static MDB_cursor *cursor_near(struct transaction *transaction, enum table table, struct bytes key)
{
    /* Writes come in order of key, so one cursor does, and no change moves a page under another. */
    MDB_cursor **cursor =
        &transaction->cursors[transaction->writes ? 0 : key.data[0] % TRANSACTION_CURSORS];
    MDB_dbi handle = handle_of(transaction, table, shard_of(table, key));
    if (*cursor && mdb_cursor_dbi(*cursor) == handle)
        return *cursor;
    if (*cursor)
        mdb_cursor_close(*cursor);
    return *cursor = open_cursor(transaction, handle);
}

bool table_get(struct transaction *transaction, enum table table, struct bytes key,
               struct bytes *value)
{
    MDB_val wanted = to_lmdb(key), stored;
    int status = mdb_cursor_get(cursor_near(transaction, table, key), &wanted, &stored, MDB_SET);
    if (!was_found(transaction, status))
        return false;
    *value = verified(transaction, wanted, stored);
    return true;
}

static size_t count_shard(struct transaction *transaction, enum table table, size_t shard)
{
    MDB_stat status;
    check(transaction->tables, "read",
          mdb_stat(transaction->handle, handle_of(transaction, table, shard), &status));
    return status.ms_entries;
}

void table_scan(struct transaction *transaction, enum table table, struct bytes from,
                record_visitor *visit, void *context)
{
    bool goes_on = true;
    for (size_t shard = shard_of(table, from); goes_on && shard < count_shards(table); shard++) {
        MDB_cursor *cursor = open_cursor(transaction, handle_of(transaction, table, shard));
        MDB_val key = to_lmdb(from), stored;
        size_t count = 0;
        for (MDB_cursor_op step = from.size ? MDB_SET_RANGE : MDB_FIRST;
             goes_on && was_found(transaction, mdb_cursor_get(cursor, &key, &stored, step));
             step = MDB_NEXT, count++)
            goes_on = visit(context, from_lmdb(key), verified(transaction, key, stored));
        mdb_cursor_close(cursor);
        /* The state is loaded before a large file has been checked. */
        bool is_whole =
            goes_on && bytes_compare(from, (struct bytes){&(uint8_t){(uint8_t)shard}, 1}) <= 0;
        if (is_whole && count != count_shard(transaction, table, shard))
            tables_damaged(transaction->tables, "keys are missing");
    }
}

uint32_t table_put(struct transaction *transaction, enum table table, struct bytes key,
                   struct bytes head, struct bytes body)
{
    MDB_val place = to_lmdb(key), room = {.mv_size = head.size + body.size + CHECKSUM_BYTES};
    check(transaction->tables, "write",
          mdb_cursor_put(cursor_near(transaction, table, key), &place, &room, MDB_RESERVE));
    uint32_t checksum = checksum_add(checksum_add(checksum_add(0, key), head), body);
    uint32_t stored = htobe32(checksum);
    uint8_t *out = room.mv_data;
    if (head.size)
        memcpy(out, head.data, head.size);
    if (body.size)
        memcpy(out + head.size, body.data, body.size);
    memcpy(out + head.size + body.size, &stored, sizeof stored);
    return checksum;
}

void table_remove(struct transaction *transaction, enum table table, struct bytes key)
{
    MDB_val place = to_lmdb(key), stored;
    MDB_cursor *cursor = cursor_near(transaction, table, key);
    check(transaction->tables, "read", mdb_cursor_get(cursor, &place, &stored, MDB_SET));
    check(transaction->tables, "write", mdb_cursor_del(cursor, 0));
}

void table_clear(struct transaction *transaction, enum table table)
{
    close_cursors(transaction);
    for (size_t shard = 0; shard < count_shards(table); shard++)
        check(transaction->tables, "write",
              mdb_drop(transaction->handle, handle_of(transaction, table, shard), 0));
}
