#include "core/occupancy.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "core/account.h"
#include "core/meter.h"

static enum tenure tenure_of(const struct job *job)
{
    if (!job->attempt->launch_ms)
        return TENURE_PINNED;
    if (job->attempt->outcome)
        return TENURE_LEAVING;
    if (!terms_allocated(&job->terms))
        return TENURE_UNALLOCATED;
    return job->attempt->exposed ? TENURE_EXPOSED : TENURE_PROTECTED;
}

static void count_tenant(struct node *node, const struct member *member, enum tenure tenure,
                         int64_t part)
{
    struct sharing *sharing = &node->sharing;
    struct shared_gpu *gpu = sharing_find(sharing, member->shared);
    if (!gpu) {
        sharing->gpus = must_resize(sharing->gpus, ++sharing->count * sizeof *gpu);
        gpu = &sharing->gpus[sharing->count - 1];
        *gpu = (struct shared_gpu){.id = member->shared};
    }
    if (member->n_devices)
        gpu->device = member->devices[0];
    struct footprint change = shared_gpu_count(gpu, tenure, part);
    node->slack_now += change.now - part;
    node->slack_soon += change.soon - (tenure == TENURE_LEAVING ? 0 : part);
    node->unallocated += change.unallocated;
    node->exposed += change.exposed;
    if (!shared_gpu_load(gpu, TENURES))
        *gpu = sharing->gpus[--sharing->count];
}

int64_t occupancy_anchor_ms(const struct job *job)
{
    return job->submit_ms - job->terms.min_runtime_ms;
}

void occupancy_count(struct node *node, const struct member *member, int64_t sign)
{
    enum tenure tenure = tenure_of(member->job);
    struct resources share = resources_times(member->share, sign);
    struct resources *sum = tenure == TENURE_PINNED ? &node->pinned : &node->held;
    *sum = resources_plus(*sum, share);
    if (tenure == TENURE_LEAVING)
        node->leaving = resources_plus(node->leaving, share);
    if (terms_allocated(&member->job->terms) && !member->job->attempt->outcome) {
        node->anchors += sign;
        node->anchors_ms += sign * occupancy_anchor_ms(member->job);
    }
    if (member->shared)
        count_tenant(node, member, tenure, share.milli_gpus);
    else if (tenure == TENURE_UNALLOCATED)
        node->unallocated += share_rate(share);
    else if (tenure == TENURE_EXPOSED)
        node->exposed += share_rate(share);
    for (size_t i = 0; i < member->n_devices; i++) {
        int64_t *use = &node->device_use[member->devices[i]];
        *use += share.milli_gpus / (int64_t)member->n_devices;
        ALLOT_ASSERT(*use >= 0 && *use <= WHOLE_GPU);
    }
}

/* Where the job's member is, or belongs, among the node's. */
static size_t position(const struct node *node, const struct job *job)
{
    size_t low = 0, high = node->members.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (node->members.items[middle]->job->id < job->id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void list_stoppable(struct job **list, struct job *job)
{
    if (!*list || (*list)->prev->terms.priority <= job->terms.priority) {
        DL_APPEND(*list, job);
        return;
    }
    struct job *next = *list;
    while (next->terms.priority < job->terms.priority)
        next = next->next;
    DL_PREPEND_ELEM(*list, next, job);
}

static void count_in_accounts(struct state *state, struct job *job, int64_t sign)
{
    enum tenure tenure = tenure_of(job);
    struct job **list = &job->account->stoppable[tenure == TENURE_EXPOSED];
    bool is_stoppable = tenure == TENURE_EXPOSED || tenure == TENURE_UNALLOCATED;
    if (is_stoppable && sign > 0)
        list_stoppable(list, job);
    else if (is_stoppable)
        DL_DELETE(*list, job);
    meter_count(state, job, sign);
    for (struct account *account = job->account; account; account = account->parent)
        holdings_count(&account->holdings, job, sign);
}

int64_t occupancy_held_until_ms(const struct job *job)
{
    const struct attempt *attempt = job->attempt;
    return terms_allocated(&job->terms) && attempt->protected_until_ms && !attempt->outcome
               ? attempt->protected_until_ms + job->terms.grace_ms
               : 0;
}

static void note_holder(struct node *node, const struct job *job)
{
    if (occupancy_held_until_ms(job) <= node->held_until_ms)
        return;
    node->held_until_ms = occupancy_held_until_ms(job);
    node->holder = job->account;
}

static void forget_holder(struct node *node, const struct job *job)
{
    if (node->holder != job->account || node->held_until_ms != occupancy_held_until_ms(job))
        return;
    node->held_until_ms = 0;
    node->holder = NULL;
    for (size_t i = 0; i < node->members.count; i++)
        note_holder(node, node->members.items[i]->job);
}

void occupancy_add(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct member *member = &job->attempt->members[rank];
        struct node *node = state_node(state, member->node);
        size_t at = position(node, job), after = node->members.count - at;
        member->job = job;
        VECTOR_PUSH(&node->members, member);
        memmove(&node->members.items[at + 1], &node->members.items[at],
                after * sizeof(struct member *));
        node->members.items[at] = member;
        occupancy_count(node, member, 1);
        note_holder(node, job);
    }
    count_in_accounts(state, job, 1);
}

void occupancy_remove(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct member *member = &job->attempt->members[rank];
        struct node *node = state_node(state, member->node);
        size_t at = position(node, job);
        ALLOT_ASSERT(at < node->members.count && node->members.items[at] == member);
        size_t after = --node->members.count - at;
        memmove(&node->members.items[at], &node->members.items[at + 1],
                after * sizeof(struct member *));
        occupancy_count(node, member, -1);
        forget_holder(node, job);
    }
    count_in_accounts(state, job, -1);
}

bool occupancy_has_room(const struct node *node, const struct member *member)
{
    struct resources room = node_free_now(node);
    if (!member->shared && resources_fit((struct resources){0}, room))
        return true;
    struct vacancy vacancy;
    vacancy_init(&vacancy, &node->sharing, TENURES, room);
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *other = node->members.items[i];
        const struct attempt *attempt = other->job->attempt;
        if (!attempt->launch_ms && attempt->turn > member->job->attempt->turn)
            vacancy_release(&vacancy, other->share, other->shared, 1);
    }
    const struct shared_gpu *gpu = sharing_find(&node->sharing, member->shared);
    if (gpu && shared_gpu_is_launched(gpu))
        vacancy.room.milli_gpus = WHOLE_GPU - vacancy.loads[gpu - node->sharing.gpus];
    return resources_fit((struct resources){0}, vacancy.room);
}

void occupancy_choose_devices(const struct node *node, struct member *member)
{
    const struct shared_gpu *gpu = sharing_find(&node->sharing, member->shared);
    member->n_devices = (size_t)divide_up(member->share.milli_gpus, WHOLE_GPU);
    member->devices = must_alloc(member->n_devices * sizeof *member->devices);
    if (gpu && shared_gpu_is_launched(gpu)) {
        member->devices[0] = gpu->device;
        return;
    }
    for (size_t found = 0, device = 0; found < member->n_devices; device++) {
        ALLOT_ASSERT((int64_t)device < node->capacity.milli_gpus / WHOLE_GPU);
        if (!node->device_use[device])
            member->devices[found++] = (int64_t)device;
    }
}
