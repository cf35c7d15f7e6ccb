#include "server/seed.h"

#include "raft/membership.h"

enum { ENTRY_COMMAND = 1 }; /* A disk_entry's type. */

struct replaying {
    const struct seed_hooks *hooks;
    void *context;
    struct log_end end;
    bool ok;
    struct error *error;
};

static bool list_members(struct replaying *replaying, struct bytes stored)
{
    struct arena arena = {0};
    struct membership membership;
    bool ok = membership_decode(stored, &membership, &arena, replaying->error);
    for (size_t i = 0; ok && i < membership.n_members; i++)
        replaying->hooks->address(replaying->context, membership.members[i].address);
    arena_close(&arena);
    return ok;
}

static void take_entry(void *context, int64_t index, const struct disk_entry *entry)
{
    struct replaying *replaying = context;
    if (!replaying->ok || index <= replaying->end.index)
        return;
    replaying->end = (struct log_end){entry->term, index};
    if (entry->type == ENTRY_COMMAND)
        replaying->ok =
            replaying->hooks->entry(replaying->context, index, entry->data, replaying->error);
    else if (entry->type == ENTRY_MEMBERSHIP)
        replaying->ok = list_members(replaying, entry->data);
}

bool seed_replay(struct disk *disk, const struct seed_hooks *hooks, void *context,
                 struct log_end *end, struct error *error)
{
    struct disk_view *view = disk->open_view(disk);
    struct replaying replaying = {
        hooks, context, {view->checkpoint.term, view->checkpoint.index}, .error = error};
    replaying.ok = !replaying.end.index || list_members(&replaying, view->checkpoint.membership);
    view->close(view);
    disk->load(disk, take_entry, &replaying);
    *end = replaying.end;
    return replaying.ok;
}

void seed_write(struct disk *disk, struct replica_member self, int64_t index,
                struct changes *changes)
{
    struct buffer membership = {0};
    membership_encode(&(struct membership){&self, 1, .own_disk = self.disk}, &membership);
    struct disk_write vote = {.kind = WRITE_VOTE, .vote.term = 1};
    struct disk_write checkpoint = {.kind = WRITE_CHECKPOINT,
                                    .checkpoint = {max_i64(index, 2), 1, buffer_bytes(&membership)},
                                    .changes = changes};
    disk->submit(disk, &vote);
    disk->submit(disk, &checkpoint);
    disk->wait(disk);
    buffer_close(&membership);
}
