#include "policy/explain.h"

#include <string.h>

#include "core/job.h"
#include "core/loss.h"
#include "core/recovery.h"
#include "policy/booked_why.h"
#include "policy/queued_why.h"

static void say_attempt_nodes(struct telling *telling)
{
    const struct attempt *attempt = telling->job->attempt;
    for (size_t i = 0; i < attempt->n_members; i++)
        say_in_list(telling, i, attempt->n_members,
                    state_node(telling->state, attempt->members[i].node)->name);
}

static const char *explain_parked(struct telling *telling)
{
    static const char *const endings[] = {[AFTER_OK] = "succeed",
                                          [AFTER_ANY] = "end",
                                          [AFTER_FAILED] = "fail",
                                          [AFTER_STARTED] = "start"};
    const struct job *job = telling->job;
    SAY(telling->imagined ? "would be " : "is ");
    if (job->held) {
        SAY("held until `allot release` lets it into the queue.");
        if (job->doubted_attempt && job->doubted_attempt == job->attempts)
            SAY(" It has --on-lost wait, and its node lost track of attempt %" PRId64
                ": first make sure that this has stopped.",
                job->doubted_attempt);
        else if (job->node_failures >= NODE_FAILURES_TO_HOLD)
            SAY(" Its node has failed under it %" PRId64 " times, so it may be the cause.",
                job->node_failures);
        if (recovery_holds(job))
            SAY(" It was %s.", job->reason);
        return "held";
    }
    if (job->early) {
        SAY("waiting for its --begin time, which is in %s.", until(telling, job->begin_ms).text);
        return "begin";
    }
    if (!job->n_after) {
        SAY("waiting for an earlier job of its array to end, since the array has a limit.");
        return "array_limit";
    }
    SAY("waiting for job %" PRId64 " to %s", job->after[0].job, endings[job->after[0].condition]);
    if (job->n_after > 1)
        SAY(", and for %zu more", job->n_after - 1);
    SAY(".");
    return "dependency";
}

static void explain_running(struct telling *telling)
{
    const struct job *job = telling->job;
    SAY("is %s on ", label_of(job_state_labels, job->state));
    say_attempt_nodes(telling);
    if (job->attempt->outcome)
        SAY(": %s. It has at most %s of grace left.", job->attempt->reason,
            until(telling, job->attempt->stop_ms + job->terms.grace_ms).text);
    else if (job->terms.booking)
        booked_job_explain(&telling->text, telling->state, job, telling->now_ms, NULL);
    else if (!terms_allocated(&job->terms))
        SAY(". It is unallocated, so any allocated job may preempt it.");
    else if (job->state == JOB_STARTING)
        SAY(". Its %s of protection start when its last process does.",
            show_duration(job->terms.min_runtime_ms).text);
    else if (!job->attempt->exposed)
        SAY(", protected for another %s.", until(telling, job->attempt->protected_until_ms).text);
    else
        SAY(". Its protection has ended, so a job that outranks it may preempt it.");
    if (!job->attempt->outcome && job_attempt_count(job) > 1)
        SAY(" Its last attempt ended with: %s.", job->reason);
}

struct explanation policy_explain(const struct state *state, const struct outlook *outlook,
                                  const struct job *job, struct arena *arena)
{
    struct telling told = {state, job, outlook->now_ms,
                           .imagined = job->id > state->cluster.last_job, .arena = arena},
                   *telling = &told;
    struct explanation explanation = {.cause = label_of(job_state_labels, job->state)};
    const struct node *awaited = loss_awaited_node(state, job);
    if (told.imagined)
        SAY("This job ");
    else
        SAY("Job %" PRId64 " ", job->id);
    if (job_state_is_final(job->state)) {
        SAY("has ended (%s): %s.", explanation.cause, job->reason);
    } else if (awaited) {
        explanation.cause = "lost_node";
        SAY("may still be running on the lost node %s, and has --on-lost wait. It waits until that "
            "node is back, or an administrator runs `allot node give-up %s`.",
            awaited->name, awaited->name);
    } else if (!job->attempt && job_is_parked(job)) {
        explanation.cause = explain_parked(telling);
    } else if (!job->attempt && state->cluster.reconciling) {
        explanation.cause = "recovery";
        SAY("%s until the nodes have said what they run, since the cluster was restored: see "
            "`allot recovery status`.",
            told.imagined ? "would wait" : "is waiting");
    } else if (!job->attempt) {
        explain_queued(telling, outlook, &explanation);
    } else if (job->attempt->launch_ms) {
        explain_running(telling);
    } else {
        explanation.cause = "clearing";
        explanation.estimated_start_ms = job->attempt->room_by_ms;
        explanation.promised_start_ms =
            job->attempt->room_by_ms + state->cluster.settings.launch_deadline_ms;
        SAY("has its room on ");
        say_attempt_nodes(telling);
        SAY(", and starts when the jobs that are stopping there have gone, within %s.",
            until(telling, job->attempt->room_by_ms).text);
    }
    if (job->state == JOB_QUEUED && job->start_by_ms && !job->first_start_ms &&
        strcmp(explanation.cause, "fits") != 0)
        SAY(" It expires in %s, unless it has started.", until(telling, job->start_by_ms).text);
    explanation.answer = arena_copy_text(arena, buffer_text(&told.text));
    buffer_close(&told.text);
    return explanation;
}
