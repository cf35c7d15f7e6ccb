#include "server/usage_sweep.h"

#include "base/log.h"
#include "core/charge.h"
#include "core/identity.h"
#include "core/line.h"
#include "core/pool.h"

enum { SLICE_BLOCKS = 4, SLICE_LINES = SLICE_BLOCKS * LEDGER_BLOCK_LINES, SLICE_TALLIES = 256 };

struct spending {
    struct tally_name name;
    enum usage_series series;
    struct span span;
    int64_t rate;
};

bool period_of(int64_t since_ms, int64_t until_ms, struct span *period, struct error *error)
{
    *period = (struct span){since_ms, until_ms ? until_ms : CLUSTER_TIME_MAX_MS};
    return (since_ms >= 0 && period->from_ms <= period->to_ms &&
            period->to_ms <= CLUSTER_TIME_MAX_MS) ||
           REFUSE(error, "a period begins in 1970 or later, and does not end before it begins");
}

void usage_sweep_begin(struct usage_sweep *sweep, const struct asking *asking, struct span period)
{
    int64_t from_ms = min_i64(divide_up(period.from_ms, QUARTER_MS) * QUARTER_MS, period.to_ms);
    int64_t to_ms = max_i64(period.to_ms / QUARTER_MS * QUARTER_MS, from_ms);
    sweep->ends[0] = (struct span){period.from_ms, from_ms};
    sweep->whole = (struct span){from_ms, to_ms};
    sweep->ends[1] = (struct span){to_ms, period.to_ms};
    sweep->seq = asking->state->cluster.ledger_seq;
    sweep->tallies = (struct reading){record_key(RECORD_USAGE_DAY, from_ms / DAY_MS), 0,
                                      &blob_schema, from_ms == to_ms};
}

void usage_sweep_add_span(struct usage_sweep *sweep, struct tally_name name,
                          enum usage_series series, struct span span, int64_t rate)
{
    while (span.from_ms < span.to_ms) {
        struct usage_piece piece = {.name = name, .at_ms = span.from_ms};
        span.from_ms = min_i64(sweep->next_cut_ms(sweep, piece.at_ms), span.to_ms);
        piece.amounts[series] = add_saturating(0, (__int128)rate * (span.from_ms - piece.at_ms));
        sweep->add(sweep, &piece);
    }
}

static const char *name_in(const struct line *line, enum line_key key, struct arena *arena)
{
    struct bytes name;
    line_text(line, key, &name);
    return arena_copy(arena, name.data, name.size);
}

/* False for a line of another kind. */
static bool read_spending(const struct asking *asking, struct bytes text, struct spending *spending)
{
    struct line line;
    struct error error;
    if (!line_read(text, &line, NULL, &error))
        log_fatal("a stored ledger line cannot be read: %s", error.message);
    if (!charge_series_of(&line, &spending->series))
        return false;
    const struct pool *pool =
        pool_lookup(asking->state, name_in(&line, LINE_POOL, asking->arena), &error);
    const struct identity *user =
        identity_find(asking->state, IDENTITY_USER, name_in(&line, LINE_USER, asking->arena));
    ALLOT_ASSERT(pool && user);
    spending->name = (struct tally_name){RECORD_USAGE_DAY, pool->id, 0, user->id};
    line_number(&line, LINE_BUDGET_ID, &spending->name.budget);
    line_number(&line, pool->unit == UNIT_CORES ? LINE_MILLI_CPUS : LINE_MILLI_GPUS,
                &spending->rate);
    line_number(&line, LINE_FROM_MS, &spending->span.from_ms);
    line_number(&line, LINE_TO_MS, &spending->span.to_ms);
    return true;
}

static void add_within(struct usage_sweep *sweep, const struct spending *spending, struct span span)
{
    usage_sweep_add_span(sweep, spending->name, spending->series,
                         span_overlap(spending->span, span), spending->rate);
}

static bool take_old_line(void *context, struct bytes key, const void *record)
{
    struct usage_sweep *sweep = context;
    struct spending spending;
    int64_t seq = record_key_id(key, 0);
    if (seq > sweep->seq || seq / LEDGER_BLOCK_LINES != sweep->block)
        return false;
    if (read_spending(sweep->asking, ((const struct blob *)record)->data, &spending))
        add_within(sweep, &spending, sweep->ends[sweep->end]);
    return true;
}

static bool take_block(void *context, struct bytes key, const void *record)
{
    (void)record;
    ((struct usage_sweep *)context)->block = record_key_id(key, 1);
    return false;
}

/* Reads the next block of lines that touches the end's hour, or moves on to the next end. */
static void read_block(struct usage_sweep *sweep)
{
    struct span end = sweep->ends[sweep->end];
    struct reading blocks = {record_key2(RECORD_LEDGER_HOUR, end.from_ms / HOUR_MS, sweep->block),
                             1, &counter_schema, false};
    if (!span_ms(end) || !reading_step(&blocks, sweep->asking, 1, take_block, sweep) ||
        sweep->block * LEDGER_BLOCK_LINES > sweep->seq) {
        sweep->end++;
        sweep->block = 0;
        return;
    }
    struct reading lines = reading_of_ledger(sweep->block * LEDGER_BLOCK_LINES);
    reading_step(&lines, sweep->asking, LEDGER_BLOCK_LINES, take_old_line, sweep);
    sweep->block++;
}

/* A line that came after the sweep began is in the tallies that have yet to be read, but not in
 * those that have been. */
static bool take_new_line(void *context, struct bytes key, const void *record)
{
    struct usage_sweep *sweep = context;
    struct spending spending;
    sweep->seq = record_key_id(key, 0);
    if (!read_spending(sweep->asking, ((const struct blob *)record)->data, &spending))
        return true;
    struct span read = sweep->whole;
    if (!sweep->tallies.done) {
        struct bytes next = record_key_bytes(&sweep->tallies.next);
        int64_t day = record_key_id(next, 0);
        struct record_key own = tally_key(spending.name, day);
        day += bytes_compare(record_key_bytes(&own), next) < 0;
        read = span_overlap(read, (struct span){0, day * DAY_MS});
    }
    add_within(sweep, &spending, sweep->ends[0]);
    add_within(sweep, &spending, read);
    add_within(sweep, &spending, sweep->ends[1]);
    return true;
}

static bool take_tally(void *context, struct bytes key, const void *record)
{
    struct usage_sweep *sweep = context;
    struct tally_name name;
    struct tally tally;
    int64_t day_ms = tally_read_key(key, &name) * DAY_MS;
    struct span span = span_overlap(sweep->whole, (struct span){day_ms, day_ms + DAY_MS});
    tally_unpack(((const struct blob *)record)->data, &tally);
    while (span.from_ms < span.to_ms) {
        struct usage_piece piece = {.name = name, .at_ms = span.from_ms};
        span.from_ms = min_i64(sweep->next_cut_ms(sweep, piece.at_ms), span.to_ms);
        int64_t first = (piece.at_ms - day_ms) / QUARTER_MS;
        int64_t after = (span.from_ms - day_ms) / QUARTER_MS, any = 0;
        for (int series = 0; series < USAGE_SERIES; series++) {
            __int128 sum = 0;
            for (int64_t quarter = first; quarter < after; quarter++)
                sum += tally.sums[series][quarter];
            any |= piece.amounts[series] = add_saturating(0, sum);
        }
        if (any)
            sweep->add(sweep, &piece);
    }
    return day_ms < sweep->whole.to_ms;
}

bool usage_sweep_step(struct usage_sweep *sweep, const struct asking *asking)
{
    int64_t head = asking->state->cluster.ledger_seq;
    sweep->asking = asking;
    for (int blocks = 0; sweep->end < COUNT_OF(sweep->ends); blocks++) {
        if (blocks == SLICE_BLOCKS)
            return false;
        read_block(sweep);
    }
    if (sweep->seq < head) {
        struct reading lines = reading_of_ledger(sweep->seq + 1);
        reading_step(&lines, asking, SLICE_LINES, take_new_line, sweep);
    }
    if (sweep->seq == head && !sweep->tallies.done)
        reading_step(&sweep->tallies, asking, SLICE_TALLIES, take_tally, sweep);
    return sweep->seq == head && sweep->tallies.done;
}
