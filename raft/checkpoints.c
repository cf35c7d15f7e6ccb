#include "raft/consensus_private.h"

enum {
    /* A checkpoint is due after this much log, or this much of changed records. A vote waits for
       it, so it should be small. */
    CHECKPOINT_LOG_BYTES = 8 << 20,
    CHECKPOINT_CHANGED_BYTES = 1 << 20,
    /* The most log that is kept before a checkpoint: usually, and for a follower catching up. */
    TRAILING_BYTES_MAX = 32 << 20,
    CATCH_UP_BYTES_MAX = 256 << 20,
};

static int apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result)
{
    struct consensus *consensus = fsm->data;
    int64_t index = (int64_t)raft_last_applied(&consensus->core) + 1;
    *result = NULL;
    if (eras_begin_at(consensus, index))
        return 0;
    consensus_announce(consensus);
    consensus->hooks->apply(consensus->context, index, (struct bytes){entry->base, entry->len});

    /* The core counts only entries. */
    if (!consensus->is_checkpointing &&
        (records_changed_bytes(consensus->records) >= CHECKPOINT_CHANGED_BYTES ||
         outline_bytes(&consensus->outline, consensus->checkpoint_index + 1, index + 1) >=
             CHECKPOINT_LOG_BYTES))
        raft_set_snapshot_threshold(&consensus->core, 1);
    return 0;
}

static int restore(struct raft_fsm *fsm, struct raft_buffer *token)
{
    struct consensus *consensus = fsm->data;
    raft_free(token->base);
    consensus->hooks->restore(consensus->context, consensus->records);
    return 0;
}

/* The records never pass through the core, but it insists on one buffer. */
static struct raft_buffer *new_token(void)
{
    struct raft_buffer token = {core_copy(NULL, 1), 1};
    return core_copy(&token, sizeof token);
}

static int64_t first_entry_to_keep(const struct consensus *consensus, int64_t index)
{
    const struct outline *outline = &consensus->outline;
    int64_t end = index + 1;
    int64_t usual =
        outline_fit(outline, end - consensus->trailing_entries, end, TRAILING_BYTES_MAX);
    int64_t needed = outline_fit(outline, transfers_need_from(consensus), end, CATCH_UP_BYTES_MAX);
    return min_i64(min_i64(usual, needed), index);
}

static int begin_checkpoint(struct raft_fsm *fsm, struct raft_buffer *tokens[], unsigned *count)
{
    struct consensus *consensus = fsm->data;
    struct raft *core = &consensus->core;
    int64_t index = (int64_t)raft_last_applied(core);
    raft_set_snapshot_trailing(core, (unsigned)(index + 1 - first_entry_to_keep(consensus, index)));
    raft_set_snapshot_threshold(core, (unsigned)consensus->checkpoint_entries);
    *tokens = new_token();
    *count = 1;
    return 0;
}

void checkpoints_remember(struct consensus *consensus, const struct checkpoint *checkpoint)
{
    consensus->checkpoint_index = checkpoint->index;
    consensus->checkpoint_term = checkpoint->term;
    consensus->checkpoint_membership.size = 0;
    buffer_add(&consensus->checkpoint_membership, checkpoint->membership.data,
               checkpoint->membership.size);
}

static void on_checkpointed(struct consensus *consensus, struct job *job)
{
    struct raft_io_snapshot_put *request = job->request;
    records_thaw(consensus->records);
    checkpoints_remember(consensus, &job->write.checkpoint);
    outline_drop_before(&consensus->outline, job->write.index);
    eras_drop_before(consensus, job->write.index);
    consensus->is_checkpointing = false;
    /* Under load the next checkpoint may follow at once, and a transfer starts only between two. */
    transfers_advance(consensus);
    request->cb(request, 0);
}

static int write_checkpoint(struct raft_io *io, unsigned trailing,
                            struct raft_io_snapshot_put *request,
                            const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb callback)
{
    struct consensus *consensus = io->impl;
    /* With none trailing it would be an installation, which transfer.c does without the core. */
    ALLOT_ASSERT(trailing > 0);
    struct job *job = job_new(WRITE_CHECKPOINT, on_checkpointed);
    request->cb = callback;
    job->request = request;
    eras_encode_at(consensus, (int64_t)snapshot->index, &job->bytes);
    job->write.checkpoint = (struct checkpoint){(int64_t)snapshot->index, (int64_t)snapshot->term,
                                                buffer_bytes(&job->bytes)};
    job->write.index = (int64_t)snapshot->index + 1 - trailing;
    job->write.changes = records_freeze(consensus->records);
    consensus->is_checkpointing = true;
    job_submit(consensus, job);
    return 0;
}

struct raft_snapshot *checkpoints_describe(const struct consensus *consensus)
{
    struct raft_snapshot *snapshot = core_copy(NULL, sizeof *snapshot);
    eras_describe(consensus, &snapshot->configuration);
    snapshot->configuration_index = 1;
    snapshot->index = (raft_index)consensus->checkpoint_index;
    snapshot->term = (raft_term)consensus->checkpoint_term;
    snapshot->bufs = new_token();
    snapshot->n_bufs = 1;
    return snapshot;
}

static int read_checkpoint(struct raft_io *io, struct raft_io_snapshot_get *request,
                           raft_io_snapshot_get_cb callback)
{
    struct consensus *consensus = io->impl;
    request->cb = callback;
    VECTOR_PUSH(&consensus->gets, request);
    return 0;
}

void checkpoints_bind(struct raft_io *io, struct raft_fsm *fsm)
{
    io->snapshot_put = write_checkpoint;
    io->snapshot_get = read_checkpoint;
    fsm->apply = apply;
    fsm->snapshot = begin_checkpoint;
    fsm->restore = restore;
}
