#include "server/feed.h"

#include <stdlib.h>

#include "core/history.h"

enum { STATE_FINAL = -1 };

/* Names are looked up when it is read, as is the state of a job that has ended: that stays. */
struct change_note {
    int64_t index, time_ms, id, attempt;
    uint32_t place;
    int8_t kind, state;
};

void feed_close(struct feed *feed)
{
    free(feed->ring);
    *feed = (struct feed){0};
}

void feed_restart(struct feed *feed, const struct state *state)
{
    *feed = (struct feed){feed->ring, .ledger_seq = state->cluster.ledger_seq};
}

static struct change_note *note_at(const struct feed *feed, int64_t number)
{
    return &feed->ring[number % FEED_CHANGES_MAX];
}

static void add_note(struct feed *feed, struct change_note note)
{
    struct change_note *slot = note_at(feed, feed->count);
    if (feed->count++ >= FEED_CHANGES_MAX)
        feed->floor = (struct event_cursor){.index = slot->index, .place = slot->place + 1};
    *slot = note;
}

static enum event_kind kind_of(enum record_kind kind)
{
    return kind == RECORD_JOB      ? EVENT_JOB
           : kind == RECORD_NODE   ? EVENT_NODE
           : kind == RECORD_BUDGET ? EVENT_BUDGET
           : kind == RECORD_POOL   ? EVENT_POOL
                                   : EVENT_CHANGE;
}

void feed_add(struct feed *feed, const struct state *state, int64_t index)
{
    struct change_note note = {index, .time_ms = state->cluster.now_ms};
    bool has_other = false;
    if (!feed->ring)
        feed->ring = must_alloc(FEED_CHANGES_MAX * sizeof *feed->ring);
    if (!feed->floor.index)
        feed->floor.index = index;
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        note.kind = (int8_t)kind_of(change.kind);
        if (note.kind == EVENT_CHANGE) {
            /* These two change with every request and every charge. */
            has_other |= change.kind != RECORD_IDENTITY && change.kind != RECORD_ACCOUNT;
            continue;
        }
        const struct job *job =
            note.kind == EVENT_JOB ? job_table_get(&state->jobs, change.id) : NULL;
        note.id = change.id;
        note.state = (int8_t)(job ? job->state : STATE_FINAL);
        note.attempt = job ? job->attempts : 0;
        add_note(feed, note);
        note.place++;
    }
    if (has_other || (!note.place && state->cluster.ledger_seq != feed->ledger_seq))
        add_note(feed, (struct change_note){index, note.time_ms, .place = note.place,
                                            .kind = EVENT_CHANGE});
    feed->ledger_seq = state->cluster.ledger_seq;
}

static void describe_job(const struct state *state, const struct change_note *note,
                         struct event *event, struct arena *arena)
{
    const struct job *job = history_job(state, note->id, arena, &(struct error){0});
    event->id = note->id;
    event->attempt = note->attempt;
    if (note->state != STATE_FINAL)
        event->state = label_of(job_state_labels, note->state);
    if (!job)
        return; /* It has expired since. */
    if (note->state == STATE_FINAL) {
        event->state = label_of(job_state_labels, job->state);
        event->attempt = job->attempts;
    }
    event->name = arena_copy_text(arena, job->name);
    event->user = arena_copy_text(arena, state_identity(state, job->user)->name);
    event->budget = arena_copy_text(arena, state_budget(state, job->budget)->path);
    event->pool = arena_copy_text(arena, state_pool(state, job->pool)->name);
}

static struct event describe(const struct state *state, const struct change_note *note,
                             int64_t lineage, struct arena *arena)
{
    struct event event = {note->kind, note->time_ms,
                          .after = {lineage, note->index, note->place + 1}};
    if (note->kind == EVENT_JOB)
        describe_job(state, note, &event, arena);
    else if (note->kind == EVENT_NODE)
        event.name = arena_copy_text(arena, state_node(state, note->id)->name);
    else if (note->kind == EVENT_BUDGET)
        event.budget = arena_copy_text(arena, state_budget(state, note->id)->path);
    else if (note->kind == EVENT_POOL)
        event.name = arena_copy_text(arena, state_pool(state, note->id)->name);
    return event;
}

static bool is_before(int64_t index, int64_t place, struct event_cursor cursor)
{
    return index < cursor.index || (index == cursor.index && place < cursor.place);
}

static int64_t find_first(const struct feed *feed, struct event_cursor from)
{
    int64_t low = max_i64(feed->count - FEED_CHANGES_MAX, 0), high = feed->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (is_before(note_at(feed, middle)->index, note_at(feed, middle)->place, from))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void feed_read(const struct feed *feed, const struct state *state, int64_t applied_index,
               struct event_cursor from, struct event_batch *batch, struct arena *arena)
{
    int64_t lineage = max_i64(max_i64(state->cluster.epoch, state->cluster.founded_ms), 1);
    struct event_cursor present = {lineage, applied_index + 1, 0};
    *batch = (struct event_batch){.next = present};
    if (!from.lineage)
        return;
    batch->is_reset = from.lineage != lineage ||
                      is_before(from.index, from.place, feed->floor.index ? feed->floor : present);
    if (batch->is_reset)
        return;
    int64_t first = find_first(feed, from), count = min_i64(feed->count - first, EVENTS_AT_ONCE);
    batch->events = ARENA_NEW(arena, struct event, count);
    for (int64_t i = 0; i < count; i++)
        batch->events[batch->n_events++] =
            describe(state, note_at(feed, first + i), lineage, arena);
    if (count == EVENTS_AT_ONCE)
        batch->next = batch->events[count - 1].after;
    else if (is_before(present.index, present.place, from))
        batch->next = from; /* It comes from a replica that was ahead of this one. */
}
