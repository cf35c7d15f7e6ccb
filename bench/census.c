/* Prints, as JSON, what the pages of a replica's data file hold. The replica may be running, though
 * what it frees meanwhile cannot be used again until this has ended.
 *
 *   allot-census DATA_DIRECTORY */
#include <stdio.h>

#include <lmdb.h>

#include "base/log.h"
#include "core/archive.h"

enum { PAGE_HEADER_BYTES = 16, KINDS = 256 };

static const char *const kind_names[KINDS] = {
    [RECORD_JOB] = "live jobs",
    [RECORD_ENDED_JOB] = "ended jobs",
    [RECORD_JOB_LINE] = "ended jobs",
    [RECORD_ATTEMPT] = "attempts",
    [RECORD_STAY] = "stays",
    [RECORD_RECIPE] = "commands",
    [RECORD_ARRAY] = "commands",
    [RECORD_BLOB] = "environments and scripts",
    [RECORD_BLOB_USERS] = "environments and scripts",
    [RECORD_REQUEST] = "request ids",
    [RECORD_REQUEST_LINE] = "request ids",
    [RECORD_LEDGER] = "ledger",
    [RECORD_LEDGER_HOUR] = "ledger's indexes",
    [RECORD_CHARGE] = "ledger's indexes",
    [RECORD_FIRST_CHARGES] = "ledger's indexes",
    [RECORD_USAGE_DAY] = "sums for reports",
    [RECORD_LEVEL_DAY] = "sums for reports",
    [RECORD_METER] = "sums for reports",
    [RECORD_WEIGHT] = "sums for reports",
    [RECORD_WAITS] = "sums for reports",
    [RECORD_TOTALS] = "sums for reports",
};

struct census {
    MDB_txn *transaction;
    size_t page_bytes, used_pages;
    size_t pages[KINDS], records[KINDS];
};

static void check(int status)
{
    if (status != MDB_SUCCESS)
        log_fatal("%s", mdb_strerror(status));
}

/* Keys and values point into the map, so their addresses say which pages they are on. A leaf counts
 * for the kind of its first record. */
static void count_records(struct census *census, const char *table_name)
{
    MDB_dbi table;
    MDB_stat stat;
    MDB_cursor *cursor;
    MDB_val key, value;
    uintptr_t last_leaf = 0;
    check(mdb_dbi_open(census->transaction, table_name, 0, &table));
    check(mdb_stat(census->transaction, table, &stat));
    census->used_pages += stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages;
    check(mdb_cursor_open(census->transaction, table, &cursor));
    while (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == MDB_SUCCESS) {
        uint8_t kind = *(const uint8_t *)key.mv_data;
        uintptr_t leaf = (uintptr_t)key.mv_data / census->page_bytes;
        census->records[kind]++;
        census->pages[kind] += leaf != last_leaf;
        last_leaf = leaf;
        if ((uintptr_t)value.mv_data / census->page_bytes != leaf)
            census->pages[kind] += (PAGE_HEADER_BYTES + value.mv_size - 1) / census->page_bytes + 1;
    }
    mdb_cursor_close(cursor);
}

static void print_part(const struct census *census, const char *name, size_t pages, char end)
{
    printf("[\"%s\", %zu]%c", name, pages * census->page_bytes, end);
}

int main(int argc, char **argv)
{
    static struct census census;
    MDB_env *environment;
    MDB_envinfo info;
    MDB_stat stat;
    if (argc != 2) {
        fputs("usage: allot-census DATA_DIRECTORY\n", stderr);
        return 2;
    }
    check(mdb_env_create(&environment));
    check(mdb_env_set_maxdbs(environment, 2));
    check(mdb_env_open(environment, argv[1], MDB_RDONLY, 0));
    check(mdb_txn_begin(environment, NULL, MDB_RDONLY, &census.transaction));
    check(mdb_env_info(environment, &info));
    check(mdb_env_stat(environment, &stat));
    census.page_bytes = stat.ms_psize;
    count_records(&census, "records-0");
    count_records(&census, "records-1");
    size_t branches = census.used_pages;

    printf("{\"ended_jobs\": %zu, \"request_ids\": %zu, \"bytes\": [",
           census.records[RECORD_ENDED_JOB], census.records[RECORD_REQUEST]);
    for (size_t kind = 0; kind < KINDS; kind++) {
        branches -= census.pages[kind];
        if (census.pages[kind])
            print_part(&census, kind_names[kind] ? kind_names[kind] : "other records",
                       census.pages[kind], ',');
    }
    print_part(&census, "branch pages", branches, ',');
    print_part(&census, "free pages", info.me_last_pgno + 1 - census.used_pages, ']');
    puts("}");
    mdb_txn_abort(census.transaction);
    mdb_env_close(environment);
    return 0;
}
