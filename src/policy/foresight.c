#include "policy/foresight.h"

/* A smaller pool stays in the cache. */
enum { CACHED_ROOMS = 512, MEMBERS_MAX = 8 };

static struct room *find_next(struct foresight *foresight)
{
    struct room *room = room_set_next(foresight->rooms, foresight->set, foresight->index);
    foresight->index = room ? (size_t)(room - foresight->rooms->all) + 1 : foresight->rooms->count;
    return room;
}

void foresight_begin(struct foresight *foresight, const struct rooms *rooms, const uint64_t *set)
{
    *foresight = (struct foresight){.rooms = rooms, .set = set};
    for (size_t i = 0; i < FORESIGHT_ROOMS; i++)
        foresight->coming[i] = find_next(foresight);
}

static const struct node *node_ahead(const struct foresight *foresight, size_t by)
{
    static const struct node none;
    const struct room *room = foresight->coming[(foresight->taken + by) % FORESIGHT_ROOMS];
    return room ? room->node : &none;
}

/* Each step follows a pointer that the one before fetched a few rooms ago. */
static void prefetch(const struct foresight *foresight)
{
    const struct node *node = node_ahead(foresight, 12);
    __builtin_prefetch(&node->capacity);
    __builtin_prefetch(&node->members);
    __builtin_prefetch(node_ahead(foresight, 9)->members.items);
    node = node_ahead(foresight, 6);
    for (size_t i = 0; i < node->members.count && i < MEMBERS_MAX; i++) {
        __builtin_prefetch(&node->members.items[i]->share);
        __builtin_prefetch(&node->members.items[i]->job);
    }
    node = node_ahead(foresight, 4);
    for (size_t i = 0; i < node->members.count && i < MEMBERS_MAX; i++) {
        const struct job *job = node->members.items[i]->job;
        __builtin_prefetch(&job->terms.min_runtime_ms);
        __builtin_prefetch(&job->attempt);
    }
    node = node_ahead(foresight, 2);
    for (size_t i = 0; i < node->members.count && i < MEMBERS_MAX; i++) {
        __builtin_prefetch(&node->members.items[i]->job->attempt->launch_ms);
        __builtin_prefetch(&node->members.items[i]->job->attempt->outcome);
    }
}

struct room *foresight_next(struct foresight *foresight)
{
    struct room **slot = &foresight->coming[foresight->taken++ % FORESIGHT_ROOMS], *room = *slot;
    *slot = find_next(foresight);
    if (foresight->rooms->count > CACHED_ROOMS) {
        __builtin_prefetch(*slot);
        prefetch(foresight);
    }
    return room;
}
