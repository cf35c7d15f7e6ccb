#include "core/queue.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/hash.h"
#include "core/account.h"
#include "core/booking.h"
#include "core/form.h"
#include "core/meter.h"
#include "core/options.h"

enum { LANES_READ_PER_DEPARTURE = 128 };

static bool has_options_in_pool(const struct job *job)
{
    size_t count = 0;
    for (size_t i = 0; job->choice && i < job->choice->n_options; i++)
        count += job->choice->options[i].pool == job->pool;
    return count > 1;
}

static void summarize_lane(struct lane_summary *summary, const struct lane *lane)
{
    tags_add(lane_is_plain(lane) ? &summary->plain : &summary->special, lane->tag);
    summary->priority = (int32_t)max_i64(summary->priority, lane->priority);
}

static void summarize_again(struct account *user)
{
    user->summary = (struct lane_summary){.priority = INT32_MIN};
    for (size_t i = 0; i < user->lanes[true].count; i++)
        summarize_lane(&user->summary, &user->lanes[true].items[i]);
}

/* A booking's jobs compete only with each other, so no account has them among its waiting. */
static void list_queue(struct state *state, struct queue *queue, const struct job *job)
{
    if (job->terms.booking) {
        struct booking *booking = booking_find(state, job->terms.booking);
        DL_APPEND(booking->queues, queue);
        return;
    }
    bool allocated = terms_allocated(&job->terms);
    struct lane lane = {queue, .priority = (int32_t)job->terms.priority};
    if (!has_options_in_pool(job)) {
        queue->form = form_acquire(state, &job->terms, queue->key.resuming);
        lane.form = queue->form->number;
        lane.outline = queue->form->outline->number;
        lane.tag = queue->form->outline->tag;
    }
    queue->lane = job->account->lanes[allocated].count;
    VECTOR_PUSH(&job->account->lanes[allocated], lane);
    if (allocated)
        summarize_lane(&job->account->summary, &lane);
}

static void unlist_queue(struct state *state, struct queue *queue)
{
    if (queue->key.terms.booking) {
        struct booking *booking = booking_find(state, queue->key.terms.booking);
        DL_DELETE(booking->queues, queue);
        return;
    }
    bool allocated = terms_allocated(&queue->key.terms);
    struct account *user = queue->key.account;
    struct lane *lanes = user->lanes[allocated].items;
    lanes[queue->lane] = lanes[--user->lanes[allocated].count];
    lanes[queue->lane].queue->lane = queue->lane;
    if (allocated &&
        ++user->summary.departures > user->lanes[true].count / LANES_READ_PER_DEPARTURE)
        summarize_again(user);
    if (queue->form)
        form_release(state, queue->form);
}

static void count_waiting(struct state *state, const struct job *job, int64_t change)
{
    job->queue->length += change;
    meter_count(state, job, job->principal ? 0 : change);
    for (struct account *account = job->account; account && !job->terms.booking;
         account = account->parent)
        account->waiting[terms_allocated(&job->terms)] += change;
    state_pool(state, job->pool)->revision++;
}

/* A new job goes last. A requeued one is older than most, so the search starts at the front; but
 * jobs that are released together come in order, so then it starts at the last of them. */
static void insert_by_id(struct queue *queue, struct job *job)
{
    if (queue->highest < job->id || !queue->jobs || queue->jobs->prev->id < job->id) {
        queue->highest = max_i64(queue->highest, job->id);
        DL_APPEND(queue->jobs, job);
        return;
    }
    struct job *later =
        queue->inserted && queue->inserted->id < job->id ? queue->inserted : queue->jobs;
    while (later->id < job->id)
        later = later->next;
    DL_PREPEND_ELEM(queue->jobs, later, job);
    queue->inserted = job;
}

static int64_t name_options(const struct choice *choice)
{
    return choice ? digest_number((struct bytes){(const uint8_t *)choice->options,
                                                 choice->n_options * sizeof *choice->options})
                  : 0;
}

static void join(struct state *state, struct job *job)
{
    ALLOT_ASSERT(!job->queue && !job->attempt);
    struct queue_key key = {job->account, job->terms, job->attempts > 0, name_options(job->choice),
                            job->principal != NULL};
    struct queue *queue;
    HASH_FIND(hh, state->queues, &key, sizeof key, queue);
    if (!queue) {
        queue = must_alloc(sizeof *queue);
        queue->key = key;
        HASH_ADD(hh, state->queues, key, sizeof key, queue);
        list_queue(state, queue, job);
    }
    state_pool(state, job->pool)->has_labels |= job->terms.constraint != 0;
    insert_by_id(queue, job);
    state_pool(state, job->pool)->lengthenings += queue->length && !job->next && !job->choice;
    job->queue = queue;
    count_waiting(state, job, 1);
}

static void leave(struct state *state, struct job *job)
{
    struct queue *queue = job->queue;
    count_waiting(state, job, -1);
    if (queue->inserted == job)
        queue->inserted = job->next;
    DL_DELETE(queue->jobs, job);
    job->queue = NULL;
    if (!queue->jobs) {
        HASH_DEL(state->queues, queue);
        unlist_queue(state, queue);
        free(queue);
    }
}

static void drop_proxies(struct state *state, struct job *job)
{
    for (struct job *proxy; (proxy = job->proxy); free(proxy)) {
        job->proxy = proxy->proxy;
        leave(state, proxy);
    }
}

static bool waits_in(const struct job *job, int64_t pool)
{
    while (job && job->pool != pool)
        job = job->proxy;
    return job;
}

/* It borrows only what cannot change while the job is in the queue. */
static void add_proxy(struct state *state, struct job *job, size_t option)
{
    const struct job_option *wanted = &job->choice->options[option];
    struct job *proxy = must_alloc(sizeof *proxy);
    *proxy = (struct job){
        .id = job->id,
        .pool = wanted->pool,
        .budget = job->budget,
        .user = job->user,
        .terms = wanted->terms,
        .submit_ms = job->submit_ms,
        .ready_ms = job->ready_ms,
        .attempts = job->attempts,
        .constraint = job->constraint,
        .choice = job->choice,
        .option = (int64_t)option,
        .account = account_of_user(state, wanted->pool, job->budget, job->user),
        .proxy = job->proxy,
        .principal = job,
    };
    job->proxy = proxy;
    join(state, proxy);
}

void queue_match_proxies(struct state *state, struct job *job)
{
    if (!job->queue || !job->choice || job_is_committed(job)) {
        drop_proxies(state, job);
        return;
    }
    for (size_t i = 0; i < job->choice->n_options; i++)
        if (!waits_in(job, job->choice->options[i].pool))
            add_proxy(state, job, i);
}

void queue_add(struct state *state, struct job *job)
{
    join(state, job);
    queue_match_proxies(state, job);
}

void queue_remove(struct state *state, struct job *job)
{
    leave(state, job);
    drop_proxies(state, job);
}

void queues_close(struct state *state)
{
    struct queue *queue = state->queues;
    HASH_CLEAR(hh, state->queues);
    while (queue) {
        struct queue *next = queue->hh.next;
        for (struct job *proxy; queue->key.proxies && (proxy = queue->jobs); free(proxy))
            queue->jobs = proxy->next;
        free(queue);
        queue = next;
    }
    for (size_t i = 0; i < state->accounts.count; i++) {
        free(state->accounts.items[i]->lanes[0].items);
        free(state->accounts.items[i]->lanes[1].items);
    }
    forms_close(state);
}
