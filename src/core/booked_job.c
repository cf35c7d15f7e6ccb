#include "core/booked_job.h"

#include <string.h>

#include "core/attempt.h"
#include "core/booking.h"
#include "core/budget.h"
#include "core/constraint.h"
#include "core/contract.h"
#include "core/guarantee.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/sizing.h"

const struct berth *berth_in_way(const struct state *state, const struct node *node,
                                 const struct job *job, int64_t room_by_ms)
{
    /* A promised job may use up the margin that it had when the promise was made. */
    int64_t gone_ms =
        room_by_ms + contract_hold_ms(state, &job->terms) + job->terms.grace_ms +
        (node->promised && node->promised->id == job->id ? 0 : booking_margin_ms(state));
    for (size_t i = 0; i < node->berths.count && node->berths.items[i]->from_ms <= gone_ms; i++) {
        const struct berth *berth = node->berths.items[i];
        if (booking_excludes(berth->booking, &job->terms))
            return berth;
    }
    return NULL;
}

const struct berth *berth_of(const struct node *node, int64_t booking)
{
    for (size_t i = 0; i < node->berths.count; i++)
        if (node->berths.items[i]->booking->id == booking)
            return node->berths.items[i];
    return NULL;
}

bool promise_is_overtaken(const struct state *state, const struct job *job, int64_t now_ms)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++)
        if (berth_in_way(state, state_node(state, job->pledge->nodes[i]), job, now_ms))
            return true;
    return false;
}

bool bookings_admit(const struct state *state, const struct admission *admission,
                    struct error *error)
{
    const struct job *job = admission->job;
    for (size_t rank = 0; rank < admission->n_nodes; rank++) {
        const struct node *node = state_node(state, admission->nodes[rank]);
        const struct berth *berth = berth_of(node, job->terms.booking);
        if (job->terms.booking && (!berth || berth->from_ms > state->cluster.now_ms))
            return REFUSE(error, "the node %s is not in job %" PRId64 "'s booking now", node->name,
                          job->id);
        berth = berth_in_way(state, node, job, admission->room_by_ms);
        if (berth)
            return REFUSE(error, "job %" PRId64 " might be in the way of booking %" PRId64 " on %s",
                          job->id, berth->booking->id, node->name);
    }
    return true;
}

int64_t jobs_queued(const struct pool *pool, const struct account *account)
{
    int64_t count = account->waiting[0] + account->waiting[1];
    for (size_t i = 0; i < pool->bookings.count; i++)
        for (const struct queue *queue = pool->bookings.items[i]->queues; queue;
             queue = queue->next)
            count += account_is_within(queue->key.account, account) ? queue->length : 0;
    return count;
}

bool submit_names_booking(const struct submit *submit)
{
    return submit->reservation && *submit->reservation && strcmp(submit->reservation, "none") != 0;
}

static bool check_shape(const struct state *state, const struct booking *booking,
                        const struct terms *terms, struct error *error)
{
    const struct pool *pool = state_pool(state, booking->pool);
    if (terms->nodes > booking->nodes ||
        terms->milli_gpus > terms->nodes * booking->node_milli_gpus)
        return REFUSE(error,
                      "booking %" PRId64 " has %" PRId64 " node%s of %s GPUs, which cannot hold %s "
                      "GPUs on %" PRId64,
                      booking->id, booking->nodes, booking->nodes == 1 ? "" : "s",
                      show_decimal(booking->node_milli_gpus, WHOLE_GPU).text,
                      show_decimal(terms->milli_gpus, WHOLE_GPU).text, terms->nodes);
    for (size_t i = 0; i < pool->kinds.count; i++) {
        struct resources capacity = pool->kinds.items[i].capacity;
        if (capacity.milli_gpus == booking->node_milli_gpus &&
            terms_have_gpu_memory(terms, pool->kinds.items[i].gpu_memory_mib) &&
            resources_fit(terms_share(terms, capacity, 0), capacity))
            return true;
    }
    return REFUSE(error,
                  "no node of booking %" PRId64
                  " has the CPUs, memory and GPU memory that this asks for: see `allot node list`",
                  booking->id);
}

struct lodger {
    const struct booking *booking;
    const struct terms *terms;
};

/* A booking that lacks nodes may yet get any of its size. */
static bool could_lodge(const struct node *node, const void *context)
{
    const struct booking *booking = ((const struct lodger *)context)->booking;
    const struct terms *terms = ((const struct lodger *)context)->terms;
    return node->capacity.milli_gpus == booking->node_milli_gpus && !node_is_interruptible(node) &&
           resources_fit(terms_share(terms, node->capacity, 0), node->capacity) &&
           terms_have_gpu_memory(terms, node->gpu_memory_mib) &&
           ((int64_t)booking->n_berths < booking->nodes || berth_of(node, booking->id));
}

static bool check_nodes(const struct state *state, const struct booking *booking,
                        const struct job *job, struct error *error)
{
    if (!job_constraint(job) && !job->terms.gpu_memory_mib)
        return true;
    int64_t most = constraint_most_nodes(
        job_constraint(job) ? job->constraint : &(struct constraint){.within = ""},
        state_pool(state, booking->pool), could_lodge, &(struct lodger){booking, &job->terms});
    return most >= job->terms.nodes ||
           REFUSE(error,
                  "it needs %" PRId64 " of booking %" PRId64 "'s nodes, and only %" PRId64
                  " meet its --require, --within and --gpu-memory: give `allot reserve` the labels "
                  "too",
                  job->terms.nodes, booking->id, most);
}

bool booked_job_resolve(const struct state *state, const struct submit *submit, struct job *job,
                        struct error *error)
{
    const struct booking *booking = booking_lookup(state, submit->reservation, error);
    if (!booking)
        return false;
    const struct budget *budget = state_budget(state, booking->budget);
    const char *pool = state_pool(state, booking->pool)->name;
    if (booking->maintenance)
        return REFUSE(error, "booking %" PRId64 " is for maintenance, and takes no jobs",
                      booking->id);
    if (booking_is_over(booking))
        return REFUSE(error, "booking %" PRId64 " is over: leave out --reservation, or book again",
                      booking->id);
    if (!budget_is_within(state_budget(state, job->budget), budget))
        return FAIL(error, ERROR_DENIED,
                    "booking %" PRId64 " is paid for by \"%s\", and takes only that budget's jobs",
                    booking->id, budget->path);
    if (*submit->pool && strcmp(submit->pool, pool) != 0)
        return REFUSE(error, "booking %" PRId64 " is in the pool %s: leave out --pool", booking->id,
                      pool);
    if (!sizing_adapt(state_pool(state, booking->pool), &job->terms, error))
        return false;
    job->pool = booking->pool;
    job->terms.booking = booking->id;
    if (!job->terms.nodes)
        job->terms.nodes = max_i64(divide_up(job->terms.milli_gpus, booking->node_milli_gpus), 1);
    return check_shape(state, booking, &job->terms, error) &&
           check_nodes(state, booking, job, error);
}

static void stop_for(struct state *state, struct job *job, const struct node *node,
                     const struct booking *booking)
{
    ledger_begin(state, "drained", NULL);
    ledger_attempt(state, job);
    ledger_text(state, "node", node->name);
    ledger_int(state, "booking", booking->id);
    ledger_end(state);
    attempt_stop(state, job, OUTCOME_DRAINED,
                 arena_printf(&state->scratch, "drained from %s for booking %" PRId64 "%s %s",
                              node->name, booking->id,
                              booking->maintenance ? ", for maintenance:" : " of",
                              booking->maintenance ? booking->reason
                                                   : state_budget(state, booking->budget)->path));
}

bool booked_nodes_clear(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        const struct node *node = state_node(state, job->attempt->members[rank].node);
        for (size_t i = 0; i < node->berths.count; i++) {
            const struct berth *berth = node->berths.items[i];
            if (booking_excludes(berth->booking, &job->terms) &&
                berth_notice_ms(state, berth, job) <= state->cluster.now_ms) {
                stop_for(state, job, node, berth->booking);
                return true;
            }
        }
    }
    return false;
}

void booked_jobs_release(struct state *state, struct booking *booking)
{
    for (struct job *job = job_table_next(&state->jobs, 0); booking->jobs;
         job = job_table_next(&state->jobs, job->id)) {
        if (job->terms.booking != booking->id)
            continue;
        if (job->attempt) {
            occupancy_remove(state, job);
            job->attempt->booked_until_ms = booking->until_ms;
        } else {
            job_dequeue(state, job);
        }
        job->terms.booking = 0;
        booking->jobs--;
        if (job->attempt)
            occupancy_add(state, job);
        job_enqueue(state, job);
        job_touch(state, job);
    }
}
