#include "core/report.h"

#include "core/attempt.h"
#include "core/check.h"
#include "core/job.h"
#include "core/occupancy.h"

enum { PORT_MAX = 65535, EXIT_CODE_MAX = 255, SUSPECT_LOSSES_MAX = 3 };

/* Members of a gang confirm at almost the same moment; one ledger line will do for them all. */
#define CHARGE_MIN_MS SECOND_MS

bool report_check(const void *body, struct error *error)
{
    const struct node_report *batch = body;
    for (size_t i = 0; i < batch->n_reports; i++) {
        const struct report *report = &batch->reports[i];
        if (!check_duration("an age", report->age_ms, 0, DURATION_MAX_MS, error) ||
            !check_duration("a running time", report->ran_ms, 0, DURATION_MAX_MS, error) ||
            !check_duration("a notice", report->notice_ms, 0, DURATION_MAX_MS, error) ||
            !check_range("an ending", report->ending, ENDING_NONE, ENDING_NODE_FAULT, error) ||
            !check_range("an exit code", report->exit_code, 0, EXIT_CODE_MAX, error) ||
            !check_range("a port", report->port, 0, PORT_MAX, error))
            return false;
    }
    return true;
}

static void note_start(struct state *state, struct member *member, const struct report *report)
{
    struct job *job = member->job;
    struct attempt *attempt = job->attempt;
    /* The report's delay can only make this late, and so lengthen the protection. */
    member->start_ms = max_i64(state->cluster.now_ms - report->age_ms, attempt->launch_ms);
    if (!attempt->start_ms || member->start_ms < attempt->start_ms)
        attempt->start_ms = member->start_ms;
    if (member == attempt->members) {
        attempt->port = report->port;
        for (size_t rank = 1; rank < attempt->n_members; rank++)
            if (attempt_assigns(attempt, rank))
                attempt_summon(state, job, rank);
    }
    int64_t last_start_ms = 0;
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        if (!attempt->members[rank].start_ms)
            return;
        last_start_ms = max_i64(last_start_ms, attempt->members[rank].start_ms);
    }
    attempt->protected_until_ms = last_start_ms + job->terms.min_runtime_ms;
    attempt->charged_until_ms = attempt->start_ms;
    if (job->state == JOB_STARTING)
        job_move(state, job, JOB_RUNNING);
    state_pool(state, job->pool)->revision++;
}

static void note_exposure(struct state *state, struct job *job)
{
    struct attempt *attempt = job->attempt;
    if (attempt->exposed || !attempt->protected_until_ms || !terms_allocated(&job->terms))
        return;
    for (size_t rank = 0; rank < attempt->n_members; rank++)
        if (!attempt->members[rank].ending &&
            attempt->members[rank].ran_ms < job->terms.min_runtime_ms)
            return;
    attempt->exposed = true;
    state_pool(state, job->pool)->revision++;
}

static void note_progress(struct state *state, struct member *member, const struct report *report)
{
    struct job *job = member->job;
    struct attempt *attempt = job->attempt;
    if (report->started && !member->start_ms)
        note_start(state, member, report);
    if (member->start_ms) {
        /* No clock is this wrong, and the bound keeps a faulty node from overflowing a charge. */
        int64_t plausible_ms = 2 * (state->cluster.now_ms - member->start_ms) + DAY_MS;
        member->ran_ms = max_i64(member->ran_ms, min_i64(report->ran_ms, plausible_ms));
    }
    member->ending = report->ending;
    member->noticed |= report->noticed;
    note_exposure(state, job);

    int64_t confirmed_ms = attempt_confirmed_ms(attempt);
    if (!report->ending && !attempt->outcome && attempt->protected_until_ms &&
        confirmed_ms - attempt->charged_until_ms >= CHARGE_MIN_MS)
        attempt_charge(state, job, confirmed_ms, terms_allocated(&job->terms));
}

/* What a member's end means for an attempt that nobody has stopped. */
static enum outcome explain_end(struct state *state, const struct member *member,
                                const struct report *report, const char **reason)
{
    const struct job *job = member->job;
    struct arena *arena = &state->scratch;
    const char *node = state_node(state, member->node)->name;
    const char *who = job->terms.nodes > 1
                          ? arena_printf(arena, "rank %td ", member - job->attempt->members)
                          : "";
    const char *detail =
        *report->detail ? arena_printf(arena, ": %.*s", REASON_BYTES_MAX, report->detail) : "";
    switch (report->ending) {
    case ENDING_EXITED:
        *reason = arena_printf(arena, "%sexited with status %" PRId64 " on %s%s", who,
                               report->exit_code, node, detail);
        return report->exit_code ? OUTCOME_FAILED : OUTCOME_NONE;
    case ENDING_TIMED_OUT:
        *reason = attempt_time_limit_reason(state, job);
        return OUTCOME_TIMED_OUT;
    case ENDING_CANNOT_RUN:
        *reason = arena_printf(arena, "%scould not run on %s%s", who, node, detail);
        return OUTCOME_FAILED;
    case ENDING_NODE_FAULT:
        *reason = arena_printf(arena, "%s%s %s%s", who,
                               member->start_ms ? "was ended by a fault of" : "was turned away by",
                               node, detail);
        return OUTCOME_NODE_FAILED;
    default:
        /* Otherwise it could be requeued for ever, and never be charged a retry. */
        if (report->suspect && ++member->job->suspect_losses > SUSPECT_LOSSES_MAX) {
            *reason = arena_printf(arena,
                                   "%swas lost on %s%s, %" PRId64
                                   " times now; a job must not signal its parent process",
                                   who, node, detail, job->suspect_losses);
            return OUTCOME_FAILED;
        }
        *reason = arena_printf(arena, "%swas lost on %s%s", who, node, detail);
        return OUTCOME_LOST;
    }
}

static void note_end(struct state *state, struct member *member, const struct report *report)
{
    struct job *job = member->job;
    struct attempt *attempt = job->attempt;
    bool is_starved = attempt->outcome == OUTCOME_FAILED && report->ending == ENDING_EXITED &&
                      report->out_of_memory && report->exit_code;
    if (is_starved || (report->ending < ENDING_SKIPPED && attempt->exit_code <= 0 &&
                       attempt->outcome != OUTCOME_SUCCEEDED))
        attempt->exit_code = report->exit_code;
    if (report->unsure && job->wait_if_lost) {
        job->held = true;
        job->doubted_attempt = attempt->number;
    }
    attempt_summon(state, job, (size_t)(member - attempt->members));
    /* When a node fails or a rank runs out of memory, the other ranks of its gang are often the
     * first to say so, by failing. */
    if (is_starved ||
        (attempt->outcome == OUTCOME_FAILED && report->ending >= ENDING_LOST && !report->suspect)) {
        const char *reason;
        enum outcome outcome = explain_end(state, member, report, &reason);
        attempt_stop(state, job, outcome, reason);
    } else if (!attempt->outcome) {
        const char *reason;
        enum outcome outcome = explain_end(state, member, report, &reason);
        /* The terminals of a shell's other ranks would otherwise hold their nodes for ever. */
        if (!outcome && member == attempt->members && attempt->n_members > 1 &&
            (job->is_shell || job->runs_once))
            outcome = OUTCOME_SUCCEEDED;
        if (outcome)
            attempt_stop(state, job, outcome, reason);
        if (outcome && report->noticed)
            attempt->stop_ms = member->start_ms + report->notice_ms;
    }
    for (size_t rank = 1; job->runs_once && member == attempt->members && rank < attempt->n_members;
         rank++)
        if (attempt_assigns(attempt, rank))
            attempt_summon(state, job, rank);
    attempt_finish_if_ended(state, job);
}

static void note_failing(struct state *state, struct member *member, struct report report)
{
    const char *reason;
    report.ending = ENDING_EXITED;
    member->job->attempt->exit_code = report.exit_code;
    enum outcome outcome = explain_end(state, member, &report, &reason);
    attempt_stop(state, member->job, outcome, reason);
}

/* The request stands whatever the job's processes go on to do, and past its time limit. A stop
 * that requeues it anyway keeps its own outcome. */
static void note_requeue(struct state *state, struct member *member)
{
    struct job *job = member->job;
    int64_t outcome = job->attempt->outcome;
    member->noticed = true;
    if (!outcome || outcome == OUTCOME_SUCCEEDED || outcome == OUTCOME_FAILED ||
        outcome == OUTCOME_TIMED_OUT)
        attempt_stop(state, job, OUTCOME_REQUEUED, "it asked to be requeued");
}

static void take_report(struct state *state, struct member *member, const struct report *report)
{
    occupancy_remove(state, member->job);
    note_progress(state, member, report);
    occupancy_add(state, member->job);
    job_touch(state, member->job);
    if (report->requeue && member->start_ms)
        note_requeue(state, member);
    if (report->ending)
        note_end(state, member, report);
    else if (report->failing && report->exit_code && member->start_ms &&
             !member->job->attempt->outcome)
        note_failing(state, member, *report);
    else
        attempt_cancel_if_due(state, member->job);
}

static struct member *find_member(const struct state *state, int64_t node,
                                  const struct report *report)
{
    struct job *job = job_table_get(&state->jobs, report->job);
    if (!job || !job->attempt || job->attempt->number != report->attempt)
        return NULL;
    for (size_t rank = 0; rank < job->attempt->n_members; rank++)
        if (job->attempt->members[rank].node == node)
            return attempt_assigns(job->attempt, rank) ? &job->attempt->members[rank] : NULL;
    return NULL;
}

bool report_apply(struct call *call, const void *body)
{
    const struct node_report *batch = body;
    for (size_t i = 0; i < batch->n_reports; i++) {
        struct report report = batch->reports[i];
        struct member *member = find_member(call->state, call->actor->node, &report);
        /* Whatever exited had started, and a gang's other ranks wait for word of that. */
        report.started |= report.ending == ENDING_EXITED;
        if (member)
            take_report(call->state, member, &report);
    }
    return true;
}

void report_member_lost(struct state *state, struct member *member, const char *why)
{
    take_report(state, member, &(struct report){.ending = ENDING_LOST, .detail = why});
}
