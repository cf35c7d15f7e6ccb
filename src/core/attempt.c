#include "core/attempt.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/booking_charge.h"
#include "core/charge.h"
#include "core/history.h"
#include "core/job.h"
#include "core/limit.h"
#include "core/meter.h"
#include "core/occupancy.h"
#include "core/options.h"
#include "core/queue.h"
#include "core/rate.h"
#include "core/recovery.h"
#include "core/rental.h"

/* An end is its start plus an executor's measure, so it can lie a little ahead of cluster time. */
#define SETTLED_AHEAD_MAX_MS (2 * SECOND_MS)

/* As timeout(1) exits, for a job that answered its time limit with 0. */
enum { EXIT_TIMED_OUT = 124 };

static void revise(struct state *state, struct job *job)
{
    job_touch(state, job);
    state_pool(state, job->pool)->revision++;
}

void attempt_pin(struct state *state, struct job *job, const int64_t *nodes, int64_t room_by_ms,
                 bool debug)
{
    queue_remove(state, job);
    struct attempt *attempt = must_alloc(sizeof *attempt);
    *attempt = (struct attempt){
        .number = job_next_attempt(state, job),
        .turn = ++state->cluster.last_turn,
        .room_by_ms = room_by_ms,
        .debug = debug,
        .booking = job->terms.booking,
        .exit_code = -1,
        .reason = must_copy_text(""),
        .members = must_alloc((size_t)job->terms.nodes * sizeof *attempt->members),
        .n_members = (size_t)job->terms.nodes,
    };
    for (int64_t rank = 0; rank < job->terms.nodes; rank++)
        attempt->members[rank] = (struct member){
            .node = nodes[rank],
            .share = terms_share(&job->terms, state_node(state, nodes[rank])->capacity, rank),
        };
    if (is_fraction(job->terms.milli_gpus)) {
        const struct node *node = state_node(state, nodes[0]);
        attempt->members->shared =
            sharing_choose(&node->sharing, job->terms.milli_gpus, node_free_now(node).milli_gpus);
    }
    job->attempt = attempt;
    job->n_attempt = 1;
    occupancy_add(state, job);
    account_take_turn(state, job->account, attempt->turn);
    revise(state, job);
}

/* Takes the attempt, which is out of the indexes, from its job. */
static struct attempt *detach(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    job->attempt = NULL;
    job->n_attempt = 0;
    limits_note_release(state, job);
    revise(state, job);
    return attempt;
}

/* Gives its room to whoever is pinned behind it, and frees it. */
static void vacate(struct state *state, struct attempt *attempt)
{
    for (size_t rank = 0; rank < attempt->n_members; rank++)
        attempts_launch_pinned(state, state_node(state, attempt->members[rank].node));
    schema_release(&attempt_schema, attempt);
    free(attempt);
}

void attempt_unpin(struct state *state, struct job *job)
{
    ALLOT_ASSERT(!job->attempt->launch_ms);
    occupancy_remove(state, job);
    struct attempt *attempt = detach(state, job);
    job_enqueue(state, job);
    vacate(state, attempt);
}

static bool has_room(const struct state *state, const struct attempt *attempt)
{
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        const struct member *member = &attempt->members[rank];
        if (!occupancy_has_room(state_node(state, member->node), member))
            return false;
    }
    return true;
}

static void launch(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    occupancy_remove(state, job);
    attempt->launch_ms = max_i64(state->cluster.now_ms, state->cluster.settled_ms);
    for (size_t rank = 0; rank < attempt->n_members; rank++)
        occupancy_choose_devices(state_node(state, attempt->members[rank].node),
                                 &attempt->members[rank]);
    occupancy_add(state, job);
    job_count_attempt(job, attempt->number);
    job_move(state, job, JOB_STARTING);
    revise(state, job);
    attempt_summon(state, job, 0);
}

void attempts_launch_pinned(struct state *state, const struct node *node)
{
    for (int64_t after = 0; node_has_pinned(node);) {
        struct job *next = NULL;
        for (size_t i = 0; i < node->members.count; i++) {
            struct job *job = node->members.items[i]->job;
            if (!job->attempt->launch_ms && job->attempt->turn > after &&
                (!next || job->attempt->turn < next->attempt->turn))
                next = job;
        }
        if (!next)
            return;
        after = next->attempt->turn;
        if (has_room(state, next->attempt))
            launch(state, next);
    }
}

bool attempt_assigns(const struct attempt *attempt, size_t rank)
{
    return attempt->launch_ms && !attempt->members[rank].ending &&
           (rank == 0 || attempt->members[0].start_ms);
}

void attempt_summon(struct state *state, const struct job *job, size_t rank)
{
    VECTOR_PUSH(&state->summonses, (struct summons){job->attempt->members[rank].node, job->id,
                                                    job->attempt->number, (int64_t)rank});
}

void attempt_stop(struct state *state, struct job *job, enum outcome outcome, const char *reason)
{
    struct attempt *attempt = job->attempt;
    ALLOT_ASSERT(attempt->launch_ms && outcome);
    occupancy_remove(state, job);
    if (!attempt->outcome) {
        attempt->stop_ms = max_i64(state->cluster.now_ms, attempt->launch_ms);
        job_move(state, job, JOB_STOPPING);
    }
    attempt->outcome = outcome;
    replace_text(&attempt->reason, reason);
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        if (attempt_assigns(attempt, rank))
            attempt_summon(state, job, rank);
        else if (!attempt->members[rank].ending)
            attempt->members[rank].ending = ENDING_SKIPPED;
    }
    occupancy_add(state, job);
    revise(state, job);
}

void attempt_cancel(struct state *state, struct job *job, const char *reason)
{
    struct member *first = job->attempt->members;
    attempt_stop(state, job, OUTCOME_CANCELLED, reason);
    if (!first->ending && state_node(state, first->node)->lost) {
        first->ending = ENDING_LOST;
        attempt_finish_if_ended(state, job);
    }
}

static const char *due_cancellation(struct state *state, const struct attempt *attempt)
{
    return arena_printf(&state->scratch, "cancelled by %s",
                        state_identity(state, attempt->cancelled_by)->name);
}

void attempt_cancel_if_due(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    if (!attempt->cancelled_by || !attempt->exposed || attempt->outcome)
        return;
    job->cancelled = true;
    attempt_stop(state, job, OUTCOME_CANCELLED, due_cancellation(state, attempt));
}

void attempt_charge(struct state *state, struct job *job, int64_t until_ms, bool allocated)
{
    struct attempt *attempt = job->attempt;
    struct span span = {attempt->charged_until_ms, until_ms};
    if (span.to_ms <= span.from_ms)
        return;
    attempt->charged_until_ms = until_ms;
    struct span booked = span_overlap(span, (struct span){0, attempt_booked_until_ms(job)});
    if (span_ms(booked))
        charge_record(state, job, booked, USED_IN_BOOKING);
    span.from_ms = booked.to_ms;
    if (!span_ms(span))
        return;
    if (allocated)
        account_charge(state, job->account, span, terms_rate(&job->terms));
    charge_record(state, job, span, allocated ? USED_ALLOCATED : USED_UNALLOCATED);
}

int64_t attempt_confirmed_ms(const struct attempt *attempt)
{
    int64_t confirmed_ms = 0;
    for (size_t rank = 0; rank < attempt->n_members; rank++)
        confirmed_ms =
            max_i64(confirmed_ms, attempt->members[rank].start_ms + attempt->members[rank].ran_ms);
    return confirmed_ms;
}

const char *attempt_time_limit_reason(struct state *state, const struct job *job)
{
    return arena_printf(&state->scratch, "reached its time limit of %s",
                        show_duration(job->time_limit_ms).text);
}

static bool is_displaced(const struct attempt *attempt)
{
    return outcome_awaits_protection(attempt->outcome) || attempt->outcome == OUTCOME_EVICTED;
}

/* A stop that reached nobody did not end the attempt: what its processes did by themselves stands.
 */
static void settle_outcome(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    bool noticed = false, timed_out = false, all_exited = true;
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        noticed |= attempt->members[rank].noticed;
        timed_out |= attempt->members[rank].ending == ENDING_TIMED_OUT;
        all_exited &= attempt->members[rank].ending == ENDING_EXITED;
    }
    bool by_scheduler = is_displaced(attempt) || attempt->outcome == OUTCOME_NOT_LAUNCHED;
    if (!attempt->outcome)
        job_move(state, job, JOB_STOPPING);
    if (!attempt->outcome || (by_scheduler && all_exited && !noticed)) {
        attempt->outcome = attempt->exit_code ? OUTCOME_FAILED : OUTCOME_SUCCEEDED;
        attempt->for_job = 0;
        replace_text(&attempt->reason, arena_printf(&state->scratch, "exited with status %" PRId64,
                                                    attempt->exit_code));
    }
    /* Its time limit's notice came first, so requeueing it would only run it into that limit again.
     */
    if (by_scheduler && timed_out) {
        attempt->outcome = OUTCOME_TIMED_OUT;
        attempt->for_job = 0;
        replace_text(&attempt->reason, attempt_time_limit_reason(state, job));
    }
    if (attempt->outcome == OUTCOME_TIMED_OUT && attempt->exit_code <= 0)
        attempt->exit_code = EXIT_TIMED_OUT;
    if (!noticed && (attempt->outcome == OUTCOME_SUCCEEDED || attempt->outcome == OUTCOME_FAILED))
        attempt->stop_ms = 0;
}

static void settle_times(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    struct cluster *cluster = &state->cluster;
    attempt->end_ms = max_i64(cluster->now_ms, attempt->launch_ms);
    if (attempt->start_ms) {
        /* At least a millisecond, so that no job is free. */
        attempt->end_ms = max_i64(attempt_confirmed_ms(attempt), attempt->start_ms + 1);
        if (!attempt->charged_until_ms)
            attempt->charged_until_ms = attempt->start_ms;
        bool allocated = terms_allocated(&job->terms) && attempt->outcome != OUTCOME_NOT_LAUNCHED;
        charge_close(state, job, allocated);
        attempt_charge(state, job, attempt->end_ms, allocated);
        if (attempt->stop_ms)
            attempt->stop_ms = max_i64(attempt->stop_ms, attempt->start_ms);
    }
    attempt->stop_ms = min_i64(attempt->stop_ms, attempt->end_ms);
    cluster->settled_ms = max_i64(cluster->settled_ms,
                                  min_i64(attempt->end_ms, cluster->now_ms + SETTLED_AHEAD_MAX_MS));
}

static enum job_state state_after(const struct job *job, const struct attempt *attempt)
{
    if (job->cancelled)
        return JOB_CANCELLED;
    if (attempt->outcome == OUTCOME_SUCCEEDED)
        return JOB_SUCCEEDED;
    if (attempt->outcome == OUTCOME_FAILED)
        return job->failures <= job->retries ? JOB_QUEUED : JOB_FAILED;
    if (attempt->outcome == OUTCOME_TIMED_OUT)
        return JOB_FAILED;
    if (attempt->outcome == OUTCOME_REQUEUED)
        return JOB_QUEUED;
    /* A lost node may have started it without saying so. */
    if (!job->no_resume || (!attempt->start_ms && attempt->outcome != OUTCOME_LOST))
        return JOB_QUEUED;
    return is_displaced(attempt) ? JOB_PREEMPTED : JOB_FAILED;
}

void attempt_finish_if_ended(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++)
        if (!job->attempt->members[rank].ending) {
            attempt_cancel_if_due(state, job);
            return;
        }
    occupancy_remove(state, job);
    rental_note_use(state, job);
    settle_outcome(state, job);
    settle_times(state, job);
    history_add_attempt(state, job);

    struct attempt *attempt = detach(state, job);
    job->failures += attempt->outcome == OUTCOME_FAILED;
    /* The job itself may be what breaks them, and must not go through the whole pool. */
    if (attempt->outcome == OUTCOME_NODE_FAILED && attempt->start_ms)
        job->held |= ++job->node_failures % NODE_FAILURES_TO_HOLD == 0;
    enum job_state next = state_after(job, attempt);
    if (next == JOB_QUEUED && attempt->cancelled_by) {
        next = JOB_CANCELLED;
        replace_text(&attempt->reason, due_cancellation(state, attempt));
    }
    if (next == JOB_QUEUED && job->salvaged)
        next = JOB_FAILED;
    job->start_ms = attempt->start_ms;
    job->preemptions += attempt->outcome == OUTCOME_PREEMPTED;
    if (attempt->outcome == OUTCOME_PREEMPTED)
        meter_note_preemption(state, job);
    if (next == JOB_QUEUED) {
        replace_text(&job->reason, attempt->reason);
        job_move(state, job, JOB_QUEUED);
        option_take(state, job, 0);
        job_enqueue(state, job);
    } else {
        job->exit_code = attempt->exit_code;
        job->end_ms = attempt->end_ms;
        job_end(state, job, next, attempt->reason);
    }
    vacate(state, attempt);
}
