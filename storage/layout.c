#include "storage/layout.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* A value in the meta table is two big-endian numbers and then any bytes. */
struct row {
    int64_t first, second;
    struct bytes rest;
};

#define KEY_VOTE bytes_of_text("vote")             /* Term, candidate. */
#define KEY_CHECKPOINT bytes_of_text("checkpoint") /* Index, term, membership. */
#define KEY_LIVE_SET bytes_of_text("live-set")     /* 0 or 1. */
#define KEY_LOG_START bytes_of_text("log-start")   /* Position, index. */
#define KEY_LOG_END bytes_of_text("log-end")       /* Position. */

/* A set's count of records and the sum of their checksums, which show one that has gone missing. */
static struct bytes tally_key(enum table set)
{
    return bytes_of_text(set == TABLE_RECORDS_0 ? "tally-0" : "tally-1");
}

static struct row parse_row(const struct tables *tables, struct bytes value)
{
    uint64_t head[2];
    if (value.size < sizeof head)
        tables_damaged(tables, "a value is too short");
    memcpy(head, value.data, sizeof head);
    return (struct row){(int64_t)be64toh(head[0]),
                        (int64_t)be64toh(head[1]),
                        {value.data + sizeof head, value.size - sizeof head}};
}

static struct row get_meta(struct transaction *transaction, struct bytes key)
{
    struct bytes value;
    if (!table_get(transaction, TABLE_META, key, &value))
        return (struct row){0};
    return parse_row(transaction->tables, value);
}

static void put_meta(struct transaction *transaction, struct bytes key, struct row row)
{
    uint64_t head[] = {htobe64((uint64_t)row.first), htobe64((uint64_t)row.second)};
    table_put(transaction, TABLE_META, key, (struct bytes){(const uint8_t *)head, sizeof head},
              row.rest);
}

static enum table live_set(struct transaction *transaction)
{
    return get_meta(transaction, KEY_LIVE_SET).first ? TABLE_RECORDS_1 : TABLE_RECORDS_0;
}

static enum table spare_set(struct transaction *transaction)
{
    return live_set(transaction) == TABLE_RECORDS_0 ? TABLE_RECORDS_1 : TABLE_RECORDS_0;
}

static void write_changes(struct transaction *transaction, enum table set,
                          const struct changes *changes)
{
    struct row tally = get_meta(transaction, tally_key(set));
    uint32_t sum = (uint32_t)tally.second;
    for (const struct change *change = changes_from(changes, (struct bytes){0}); change;
         change = change->next) {
        struct bytes old;
        bool existed = table_get(transaction, set, change->key, &old);
        if (existed)
            sum -= table_checksum(old);
        if (change->value.size)
            sum += table_put(transaction, set, change->key, (struct bytes){0}, change->value);
        else if (existed)
            table_remove(transaction, set, change->key);
        tally.first += (change->value.size > 0) - existed;
    }
    put_meta(transaction, tally_key(set), (struct row){.first = tally.first, .second = sum});
}

static void write_checkpoint(struct transaction *transaction, const struct checkpoint *checkpoint)
{
    put_meta(transaction, KEY_CHECKPOINT,
             (struct row){checkpoint->index, checkpoint->term, checkpoint->membership});
}

void layout_write(struct transaction *transaction, const struct disk_write *write)
{
    switch (write->kind) {
    case WRITE_VOTE:
        put_meta(transaction, KEY_VOTE,
                 (struct row){.first = write->vote.term, .second = write->vote.candidate});
        break;
    case WRITE_CHECKPOINT:
        write_changes(transaction, live_set(transaction), write->changes);
        write_checkpoint(transaction, &write->checkpoint);
        break;
    case WRITE_CLEAR_SPARE:
        table_clear(transaction, spare_set(transaction));
        put_meta(transaction, tally_key(spare_set(transaction)), (struct row){0});
        break;
    case WRITE_SPARE:
        write_changes(transaction, spare_set(transaction), write->changes);
        break;
    default:
        ALLOT_ASSERT(write->kind == WRITE_INSTALL);
        put_meta(transaction, KEY_LIVE_SET,
                 (struct row){.first = spare_set(transaction) == TABLE_RECORDS_1});
        write_checkpoint(transaction, &write->checkpoint);
    }
}

void layout_put_bounds(struct transaction *transaction, struct journal_bounds bounds)
{
    put_meta(transaction, KEY_LOG_START,
             (struct row){.first = bounds.start, .second = bounds.first_index});
    put_meta(transaction, KEY_LOG_END, (struct row){.first = bounds.end});
}

struct journal_bounds layout_load(const struct tables *tables, struct disk_vote *vote)
{
    struct transaction transaction = transaction_read(tables);
    struct row voted = get_meta(&transaction, KEY_VOTE),
               start = get_meta(&transaction, KEY_LOG_START);
    struct journal_bounds bounds = {start.first, start.second,
                                    get_meta(&transaction, KEY_LOG_END).first,
                                    get_meta(&transaction, KEY_CHECKPOINT).first};
    *vote = (struct disk_vote){voted.first, voted.second};
    transaction_abort(&transaction);
    return bounds;
}

struct census {
    int64_t count;
    uint32_t sum;
    struct bytes last_key;
    bool disordered;
    const _Atomic bool *is_abandoned;
};

static void census_add(struct census *census, struct bytes key, struct bytes value)
{
    census->count++;
    census->sum += table_checksum(value);
    census->disordered |= bytes_compare(census->last_key, key) >= 0;
    census->last_key = key;
}

static void census_check(const struct census *census, struct transaction *transaction,
                         enum table set)
{
    struct row tally = get_meta(transaction, tally_key(set));
    if (census->disordered || census->count != tally.first || census->sum != tally.second)
        tables_damaged(transaction->tables, "the records are not those of the last checkpoint");
}

static bool count_record(void *context, struct bytes key, struct bytes value)
{
    struct census *census = context;
    census_add(census, key, value);
    return !census->disordered && !*census->is_abandoned;
}

static struct census take_census(struct transaction *transaction, enum table table,
                                 const _Atomic bool *is_abandoned)
{
    struct census census = {.is_abandoned = is_abandoned};
    table_scan(transaction, table, (struct bytes){0}, count_record, &census);
    if (census.disordered)
        tables_damaged(transaction->tables, "keys are out of order");
    return census;
}

void layout_verify_meta(struct transaction *transaction)
{
    static const _Atomic bool never;
    take_census(transaction, TABLE_META, &never);
}

void layout_verify_records(struct transaction *transaction, const _Atomic bool *is_abandoned)
{
    if (*is_abandoned)
        return;
    enum table set = live_set(transaction);
    struct census census = take_census(transaction, set, is_abandoned);
    if (!*is_abandoned)
        census_check(&census, transaction, set);
}

struct view {
    struct disk_view face;
    struct transaction transaction;
    enum table set;
    /* A backup or a copy reads every record, in slices, and perhaps before a large file has been
     * checked. So those that are read from the first on, without a gap, are counted. */
    struct census census;
    struct bytes uncounted; /* The key at which that stopped. */
    bool is_counted;
};

static bool view_get(struct disk_view *face, struct bytes key, struct bytes *value)
{
    struct view *view = CONTAINER_OF(face, struct view, face);
    return table_get(&view->transaction, view->set, key, value);
}

struct slice {
    struct view *view;
    record_visitor *visit;
    void *context;
    bool has_stopped;
};

static bool visit_and_count(void *context, struct bytes key, struct bytes value)
{
    struct slice *slice = context;
    struct view *view = slice->view;
    slice->has_stopped = !slice->visit(slice->context, key, value);
    if (bytes_compare(key, view->uncounted) < 0)
        return !slice->has_stopped;
    if (slice->has_stopped)
        view->uncounted = key;
    else
        census_add(&view->census, key, value);
    return !slice->has_stopped;
}

static void view_scan(struct disk_view *face, struct bytes from, record_visitor *visit,
                      void *context)
{
    struct view *view = CONTAINER_OF(face, struct view, face);
    if (view->is_counted || bytes_compare(from, view->uncounted) > 0) {
        table_scan(&view->transaction, view->set, from, visit, context);
        return;
    }
    struct slice slice = {view, visit, context, .has_stopped = false};
    table_scan(&view->transaction, view->set, from, visit_and_count, &slice);
    view->is_counted = !slice.has_stopped;
    if (view->is_counted)
        census_check(&view->census, &view->transaction, view->set);
}

static void view_close(struct disk_view *face)
{
    struct view *view = CONTAINER_OF(face, struct view, face);
    transaction_abort(&view->transaction);
    free(view);
}

struct disk_view *layout_open_view(const struct tables *tables)
{
    struct view *view = must_alloc(sizeof *view);
    view->transaction = transaction_read(tables);
    view->set = live_set(&view->transaction);
    struct row row = get_meta(&view->transaction, KEY_CHECKPOINT);
    view->face = (struct disk_view){{row.first, row.second, row.rest},
                                    view_get,
                                    view_scan,
                                    view_close,
                                    get_meta(&view->transaction, tally_key(view->set)).first};
    return &view->face;
}
