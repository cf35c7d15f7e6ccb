#include "core/queue.h"

#include <stdlib.h>

#include <utlist.h>

#include "core/booking.h"
#include "core/meter.h"

/* A booking's jobs compete only with each other, so no account has them among its waiting. */
static struct queue **list_of(struct state *state, const struct job *job)
{
    return job->terms.booking ? &booking_find(state, job->terms.booking)->queues
                              : &job->account->queues;
}

static void count_waiting(struct state *state, const struct job *job, int64_t change)
{
    job->queue->length += change;
    meter_count(state, job, change);
    for (struct account *account = job->account; account && !job->terms.booking;
         account = account->parent)
        account->waiting[terms_allocated(&job->terms)] += change;
    state_pool(state, job->pool)->revision++;
}

/* A new job goes last. A requeued one is older than most, so the search starts at the front. */
static void insert_by_id(struct queue *queue, struct job *job)
{
    if (!queue->jobs || queue->jobs->prev->id < job->id) {
        DL_APPEND(queue->jobs, job);
        return;
    }
    struct job *later = queue->jobs;
    while (later->id < job->id)
        later = later->next;
    DL_PREPEND_ELEM(queue->jobs, later, job);
}

void queue_add(struct state *state, struct job *job)
{
    ALLOT_ASSERT(!job->queue && !job->attempt);
    struct queue_key key = {job->account, job->terms, job->attempts > 0};
    struct queue *queue;
    HASH_FIND(hh, state->queues, &key, sizeof key, queue);
    if (!queue) {
        queue = must_alloc(sizeof *queue);
        queue->key = key;
        HASH_ADD(hh, state->queues, key, sizeof key, queue);
        struct queue **list = list_of(state, job);
        DL_APPEND(*list, queue);
    }
    state_pool(state, job->pool)->has_labels |= job->terms.constraint != 0;
    insert_by_id(queue, job);
    job->queue = queue;
    count_waiting(state, job, 1);
}

void queue_remove(struct state *state, struct job *job)
{
    struct queue *queue = job->queue;
    count_waiting(state, job, -1);
    DL_DELETE(queue->jobs, job);
    job->queue = NULL;
    if (!queue->jobs) {
        HASH_DEL(state->queues, queue);
        struct queue **list = list_of(state, job);
        DL_DELETE(*list, queue);
        free(queue);
    }
}

void queues_close(struct state *state)
{
    struct queue *queue = state->queues;
    HASH_CLEAR(hh, state->queues);
    while (queue) {
        struct queue *next = queue->hh.next;
        free(queue);
        queue = next;
    }
}
