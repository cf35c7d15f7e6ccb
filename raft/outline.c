#include "raft/outline.h"

#include <stdlib.h>
#include <string.h>

/* About what libraft and this outline keep for an entry besides its bytes. */
enum { ENTRY_OVERHEAD_BYTES = 128 };

void outline_close(struct outline *outline)
{
    free(outline->entries.items);
    *outline = (struct outline){0};
}

int64_t outline_end(const struct outline *outline)
{
    return outline->first_index + (int64_t)outline->entries.count;
}

static size_t place_of(const struct outline *outline, int64_t index)
{
    return (size_t)max_i64(min_i64(index, outline_end(outline)) - outline->first_index, 0);
}

static int64_t bytes_before(const struct outline *outline, int64_t index)
{
    size_t place = place_of(outline, index);
    return place < outline->entries.count ? outline->entries.items[place].bytes_before
                                          : outline->bytes;
}

void outline_add(struct outline *outline, int64_t term, size_t size)
{
    VECTOR_PUSH(&outline->entries, (struct outline_entry){term, outline->bytes});
    outline->bytes += (int64_t)size + ENTRY_OVERHEAD_BYTES;
}

void outline_drop_from(struct outline *outline, int64_t index)
{
    ALLOT_ASSERT(index >= outline->first_index && index <= outline_end(outline));
    outline->bytes = bytes_before(outline, index);
    outline->entries.count = place_of(outline, index);
}

void outline_drop_before(struct outline *outline, int64_t index)
{
    size_t dropped = place_of(outline, index);
    if (!dropped)
        return;
    outline->first_index += (int64_t)dropped;
    outline->entries.count -= dropped;
    memmove(outline->entries.items, outline->entries.items + dropped,
            outline->entries.count * sizeof(struct outline_entry));
}

int64_t outline_term(const struct outline *outline, int64_t index)
{
    bool is_there = index >= outline->first_index && index < outline_end(outline);
    return is_there ? outline->entries.items[place_of(outline, index)].term : 0;
}

int64_t outline_bytes(const struct outline *outline, int64_t from, int64_t until)
{
    return bytes_before(outline, until) - bytes_before(outline, from);
}

int64_t outline_fit(const struct outline *outline, int64_t from, int64_t until, int64_t bytes_max)
{
    int64_t low = max_i64(from, outline->first_index), high = until;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (outline_bytes(outline, middle, until) <= bytes_max)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
