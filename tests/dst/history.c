#include "tests/dst/history.h"

#include <stdlib.h>

#include "core/audit.h"
#include "storage/checksum.h"
#include "tests/dst/world.h"

/* Reading every record is slow, and a difference does not go away. */
enum { COMPARE_EVERY = 32 };

void history_close(struct history *history)
{
    free(history->entries.items);
    free(history->leaders.items);
}

void history_announced(const struct host *host, const struct replica_status *status)
{
    struct history *history = &host->world->history;
    if (!status->leader)
        return;
    while ((int64_t)history->leaders.count <= status->term)
        VECTOR_PUSH(&history->leaders, 0);
    int64_t *known = &history->leaders.items[status->term];
    REQUIRE(!*known || *known == status->leader, "term %" PRId64 " has two leaders", status->term);
    host->world->counts[COUNT_ELECTIONS] += !*known;
    *known = status->leader;
}

static bool add_record(void *context, struct bytes key, struct bytes value)
{
    uint32_t *checksum = context;
    *checksum = checksum_add(checksum_add(*checksum, key), value);
    return true;
}

static uint32_t checksum_records(const struct host *host)
{
    uint32_t checksum = 0;
    records_scan(host->machine.records, (struct bytes){0}, 0, add_record, &checksum);
    return checksum;
}

static void audit(const struct host *host)
{
    struct error error;
    REQUIRE(state_audit(&host->machine.state, &error),
            "the state of replica %" PRId64 " is inconsistent: %s", host->id, error.message);
}

void history_restored(const struct host *host)
{
    audit(host);
}

void history_applied(const struct host *host, int64_t previous, struct bytes entry)
{
    struct world *world = host->world;
    struct history *history = &world->history;
    int64_t index = host->machine.index;
    uint32_t checksum = checksum_add(0, entry);
    uint32_t records = index % COMPARE_EVERY ? 0 : checksum_records(host);
    if (index > history->last_index) {
        while ((int64_t)history->entries.count < index)
            VECTOR_PUSH(&history->entries, (struct applied){0});
        VECTOR_PUSH(&history->entries,
                    (struct applied){true, history->last_index, checksum, records});
        history->last_index = index;
        history->advanced_ms = world->now_ms;
        world->counts[COUNT_ENTRIES]++;
        trace(world, "replica %" PRId64 " is the first to apply entry %" PRId64, host->id, index);
        audit(host);
        abilities_check(host);
    }
    const struct applied *known = &history->entries.items[index];
    REQUIRE(
        known->is_known && known->entry == checksum && (!previous || previous == known->previous),
        "replicas differ: %" PRId64 " applied other entries up to index %" PRId64, host->id, index);
    REQUIRE(known->records == records,
            "replicas differ: %" PRId64 " has other records at index %" PRId64, host->id, index);
}

void history_compare(const struct host *host, const struct host *other)
{
    REQUIRE(checksum_records(host) == checksum_records(other),
            "replicas differ: %" PRId64 " and %" PRId64 " end with other records", host->id,
            other->id);
    audit(host);
}
