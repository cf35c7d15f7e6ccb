#include "core/timeline.h"

static bool comes_before(struct timeline_entry a, struct timeline_entry b)
{
    return a.at_ms != b.at_ms ? a.at_ms < b.at_ms : a.job->id < b.job->id;
}

static void put(struct timeline *timeline, size_t index, struct timeline_entry entry)
{
    timeline->entries.items[index] = entry;
    entry.job->timeline_index = index;
}

/* Fills the hole at `index` with the entry, which then rises or sinks to its place. */
static void fill(struct timeline *timeline, size_t index, struct timeline_entry entry)
{
    const struct timeline_entry *entries = timeline->entries.items;
    size_t count = timeline->entries.count;
    for (; index && comes_before(entry, entries[(index - 1) / 2]); index = (index - 1) / 2)
        put(timeline, index, entries[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && comes_before(entries[child + 1], entries[child]);
        if (!comes_before(entries[child], entry))
            break;
        put(timeline, index, entries[child]);
    }
    put(timeline, index, entry);
}

void timeline_add(struct timeline *timeline, struct job *job, int64_t at_ms)
{
    ALLOT_ASSERT(!job->timeline);
    struct timeline_entry entry = {at_ms, job};
    job->timeline = timeline;
    VECTOR_PUSH(&timeline->entries, entry);
    fill(timeline, timeline->entries.count - 1, entry);
}

void timeline_remove(struct job *job)
{
    struct timeline *timeline = job->timeline;
    struct timeline_entry last = timeline->entries.items[--timeline->entries.count];
    job->timeline = NULL;
    if (last.job != job)
        fill(timeline, job->timeline_index, last);
}
