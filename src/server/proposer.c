#include "server/proposer.h"

#include <stdlib.h>

#include <utlist.h>

#include "raft/replica.h"
#include "wire/codec.h"

enum {
    BATCH_BYTES = 1 << 20, /* A batch takes no more once it has this much. */
    WAITER_BYTES = 256,    /* What each counts for, apart from its body. */
    IN_FLIGHT_MAX = 32,
    /* An entry costs as much as ten commands, so one that would follow another closely gathers
       more. */
    GATHER_MS = 3,
    CROWD_MIN = 16,
    CROWD_MEMORY = 8, /* Each entry forgets this part of it. */
    GROUP_PERCENT = 45,
    PENDING_BYTES_MAX = 32 << 20,
};

_Static_assert(BATCH_BYTES + REQUEST_BYTES_MAX < ENTRY_BYTES_MAX, "a batch fits in an entry");

struct batch {
    int64_t index; /* 0 until it is proposed. */
    size_t bytes, users_writing;
    VECTOR(struct entry_command) commands;
    VECTOR(struct waiter) writers, readers; /* One writer for each command. */
    struct arena arena;
    struct batch *prev, *next;
};

static void close_waiters(struct waiter *waiters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (waiters[i].pending.session)
            pending_close(&waiters[i].pending);
    free(waiters);
}

static void drop_first(struct proposer *proposer)
{
    struct batch *batch = proposer->batches;
    DL_DELETE(proposer->batches, batch);
    proposer->bytes -= batch->bytes;
    close_waiters(batch->writers.items, batch->writers.count);
    close_waiters(batch->readers.items, batch->readers.count);
    free(batch->commands.items);
    arena_close(&batch->arena);
    free(batch);
}

void proposer_close(struct proposer *proposer)
{
    while (proposer->batches)
        drop_first(proposer);
    *proposer = (struct proposer){0};
}

bool proposer_is_overloaded(const struct proposer *proposer)
{
    return proposer->bytes > PENDING_BYTES_MAX;
}

/* The batch that the waiter joins. It gets a copy of its body there. */
static struct batch *make_room(struct proposer *proposer, struct waiter *waiter)
{
    if (!proposer->unsent || proposer->batches->prev->bytes >= BATCH_BYTES) {
        struct batch *fresh = must_alloc(sizeof *fresh);
        DL_APPEND(proposer->batches, fresh);
        if (!proposer->unsent)
            proposer->unsent = fresh;
    }
    struct batch *batch = proposer->batches->prev;
    waiter->body.data = arena_copy(&batch->arena, waiter->body.data, waiter->body.size);
    batch->bytes += waiter->body.size + WAITER_BYTES;
    proposer->bytes += waiter->body.size + WAITER_BYTES;
    return batch;
}

void proposer_add_command(struct proposer *proposer, struct entry_command command,
                          struct waiter waiter)
{
    struct batch *batch = make_room(proposer, &waiter);
    command.body = waiter.body;
    command.request_id = arena_copy_text(&batch->arena, command.request_id);
    VECTOR_PUSH(&batch->commands, command);
    VECTOR_PUSH(&batch->writers, waiter);
    batch->users_writing += waiter.user != 0;
    proposer->users_writing += waiter.user != 0;
}

void proposer_add_read(struct proposer *proposer, struct waiter waiter)
{
    struct batch *batch = make_room(proposer, &waiter);
    VECTOR_PUSH(&batch->readers, waiter);
}

/* The writers that an entry has answered tend to come back one by one. The first few would make
 * small entries, so they wait for about half of the crowd, which then moves in two groups. */
static bool is_gathering(const struct proposer *proposer)
{
    const struct batch *batch = proposer->unsent;
    bool expects_more = proposer->crowd >= CROWD_MIN &&
                        batch->writers.count * 100 < proposer->crowd * GROUP_PERCENT;
    return batch->bytes < BATCH_BYTES && (proposer->in_flight || expects_more);
}

int64_t proposer_flush(struct proposer *proposer, int64_t time_ms, int64_t monotonic_ms,
                       int64_t (*propose)(void *context, struct bytes entry), void *context)
{
    struct buffer encoded = {0};
    int64_t due_ms = 0;
    while (proposer->unsent && proposer->in_flight < IN_FLIGHT_MAX) {
        struct batch *batch = proposer->unsent;
        if (is_gathering(proposer) && monotonic_ms < proposer->proposed_ms + GATHER_MS) {
            due_ms = proposer->proposed_ms + GATHER_MS;
            break;
        }
        encoded.size = 0;
        buffer_reserve(&encoded, batch->bytes);
        codec_encode(
            &encoded, &entry_schema,
            &(struct entry){ENTRY_FORMAT, time_ms, batch->commands.items, batch->commands.count});
        batch->index = propose(context, buffer_bytes(&encoded));
        /* Not serving any more: the news of that is on its way, and resets every session. */
        if (!batch->index)
            break;
        proposer->unsent = batch->next;
        proposer->in_flight++;
        proposer->proposed_ms = monotonic_ms;
    }
    buffer_close(&encoded);
    return due_ms;
}

void proposer_command_applied(struct proposer *proposer, struct leader *leader, int64_t index,
                              size_t position, const struct receipt *receipt,
                              const struct error *error)
{
    struct batch *batch = proposer->batches;
    ALLOT_ASSERT(batch && batch->index == index && position < batch->writers.count);
    struct waiter *waiter = &batch->writers.items[position];
    waiter->done(leader, waiter, receipt, error);
}

void proposer_entry_applied(struct proposer *proposer, struct leader *leader, int64_t index)
{
    struct batch *batch = proposer->batches;
    ALLOT_ASSERT(batch && batch->index == index);
    for (size_t i = 0; i < batch->readers.count; i++)
        batch->readers.items[i].done(leader, &batch->readers.items[i], NULL, NULL);
    proposer->in_flight--;
    proposer->crowd -= (proposer->crowd + CROWD_MEMORY - 1) / CROWD_MEMORY;
    if (proposer->crowd < proposer->users_writing)
        proposer->crowd = proposer->users_writing;
    proposer->users_writing -= batch->users_writing;
    drop_first(proposer);
}
