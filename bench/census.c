/* Prints, as JSON, what the pages of a replica's data file hold. The replica may be running.
 *
 *   allot-census DATA_DIRECTORY */
#include <stdio.h>

#include <lmdb.h>

#include "base/log.h"
#include "core/archive.h"
#include "storage/tables.h"

static const char *const kind_names[TABLE_SHARDS] = {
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

struct count {
    size_t records, bytes;
};

static void check(int status)
{
    if (status != MDB_SUCCESS)
        log_fatal("%s", mdb_strerror(status));
}

static struct count count_kind(MDB_txn *transaction, int kind)
{
    struct count count = {0};
    for (int set = 0; set < 2; set++) {
        char name[32];
        MDB_dbi table;
        MDB_stat stat;
        snprintf(name, sizeof name, "records-%d-%d", set, kind);
        check(mdb_dbi_open(transaction, name, 0, &table));
        check(mdb_stat(transaction, table, &stat));
        count.records += stat.ms_entries;
        count.bytes +=
            stat.ms_psize * (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages);
    }
    return count;
}

static void print_census(MDB_env *environment, MDB_txn *transaction)
{
    MDB_envinfo info;
    MDB_stat stat;
    check(mdb_env_info(environment, &info));
    check(mdb_env_stat(environment, &stat));
    size_t free_bytes = (info.me_last_pgno + 1) * stat.ms_psize;
    printf("{\"ended_jobs\": %zu, \"request_ids\": %zu, \"bytes\": [",
           count_kind(transaction, RECORD_ENDED_JOB).records,
           count_kind(transaction, RECORD_REQUEST).records);
    for (int kind = 0; kind < TABLE_SHARDS; kind++) {
        size_t bytes = count_kind(transaction, kind).bytes;
        free_bytes -= bytes;
        if (bytes)
            printf("[\"%s\", %zu], ", kind_names[kind] ? kind_names[kind] : "other records", bytes);
    }
    printf("[\"free pages\", %zu]]}\n", free_bytes);
}

int main(int argc, char **argv)
{
    MDB_env *environment;
    MDB_txn *transaction;
    if (argc != 2) {
        fputs("usage: allot-census DATA_DIRECTORY\n", stderr);
        return 2;
    }
    check(mdb_env_create(&environment));
    check(mdb_env_set_maxdbs(environment, 2 * TABLE_SHARDS));
    check(mdb_env_open(environment, argv[1], MDB_RDONLY, 0));
    check(mdb_txn_begin(environment, NULL, MDB_RDONLY, &transaction));
    print_census(environment, transaction);
    mdb_txn_abort(transaction);
    mdb_env_close(environment);
    return 0;
}
