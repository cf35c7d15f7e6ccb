/* The queries about one job. */
#include "server/queries.h"

#include <string.h>

#include "core/history.h"
#include "core/identity.h"
#include "core/launch_options.h"
#include "core/loss.h"
#include "core/rate.h"
#include "core/recipe.h"
#include "core/recovery.h"
#include "core/sizing.h"
#include "core/submit.h"
#include "policy/explain.h"
#include "server/heartbeat.h"
#include "server/privacy.h"
#include "wire/codec.h"

/* This keeps the loop from being held for more than a few milliseconds. */
enum { SHOWN_ATTEMPTS_MAX = 10000 };

static int64_t protected_until_ms(const struct job *job)
{
    return job->attempt && !job->attempt->outcome && terms_allocated(&job->terms)
               ? job->attempt->protected_until_ms
               : 0;
}

static int64_t promised_start_ms(const struct state *state, const struct job *job)
{
    if (job->attempt && !job->attempt->launch_ms)
        return job->attempt->room_by_ms + state->cluster.settings.launch_deadline_ms;
    return job->pledge ? job->pledge->start_ms : 0;
}

static const char *awaited_node(const struct state *state, const struct job *job)
{
    const struct node *node = job_state_is_final(job->state) ? NULL : loss_awaited_node(state, job);
    return node ? node->name : "";
}

static size_t count_options(const struct job *job)
{
    return job->choice ? job->choice->n_options : 0;
}

static const struct option_view *view_options(const struct asking *asking, const struct job *job)
{
    struct option_view *views =
        job->choice ? ARENA_NEW(asking->arena, struct option_view, count_options(job)) : NULL;
    for (size_t i = 0; i < count_options(job); i++) {
        const struct job_option *option = &job->choice->options[i];
        views[i] = (struct option_view){state_pool(asking->state, option->pool)->name,
                                        option->terms.milli_gpus, option->terms.nodes,
                                        option->terms.milli_gpus ? 0 : terms_rate(&option->terms)};
    }
    return views;
}

/* One that was requeued and then cancelled has gone back to its first since its last attempt. */
static int64_t option_had(const struct job *job, const struct attempt_view *last)
{
    bool ended_on_it = last && job->end_ms && job->end_ms == last->end_ms;
    return job->choice && (job->attempt || job->pledge || ended_on_it) ? job->option + 1 : 0;
}

struct job_summary job_summarise(const struct asking *asking, const struct job *job)
{
    const struct state *state = asking->state;
    int64_t idle_ms = heartbeat_idle_ms(asking_fleet(asking), job, asking->outlook.now_ms);
    return (struct job_summary){
        .id = job->id,
        .name = job->name,
        .state = job->state,
        .budget = state_budget(state, job->budget)->path,
        .user = state_identity(state, job->user)->name,
        .pool = state_pool(state, job->pool)->name,
        .milli_gpus = job->terms.milli_gpus,
        .milli_cores = terms_count_cores(&job->terms) ? terms_rate(&job->terms) : 0,
        .nodes = job->terms.nodes,
        .priority = job->terms.priority,
        .min_runtime_ms = job->terms.min_runtime_ms,
        .submit_ms = job->submit_ms,
        .start_ms =
            job->attempt && job->attempt->launch_ms ? job->attempt->start_ms : job->start_ms,
        .end_ms = job->end_ms,
        .protected_until_ms = protected_until_ms(job),
        .promised_start_ms = promised_start_ms(state, job),
        .exit_code = job->exit_code,
        .idle_ms = idle_ms,
        .idle = idle_ms >= state_pool(state, job->pool)->idle_after_ms,
        .awaited_node = awaited_node(state, job),
        .preemptions = job->preemptions,
        .held = job->held,
        .booking = job->terms.booking,
        .options = view_options(asking, job),
        .n_options = count_options(job),
        .array = job->array,
        .array_index = job->array ? job->array_index : -1,
        .begin_ms = job->begin_ms,
        .start_by_ms = job->start_by_ms,
    };
}

static struct attempt_view view_attempt(struct asking *asking, const struct job *job,
                                        const struct attempt *attempt)
{
    const char **nodes = ARENA_NEW(asking->arena, const char *, attempt->n_members);
    int64_t milli_gpus = 0, pool = state_node(asking->state, attempt->members[0].node)->pool;
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        nodes[rank] = state_node(asking->state, attempt->members[rank].node)->name;
        milli_gpus += attempt->members[rank].share.milli_gpus;
    }
    return (struct attempt_view){
        .attempt = attempt->number,
        .pool = state_pool(asking->state, pool)->name,
        .milli_gpus = milli_gpus,
        .nodes = nodes,
        .n_nodes = attempt->n_members,
        .start_ms = attempt->start_ms,
        .stop_ms = attempt->stop_ms,
        .end_ms = attempt->end_ms,
        .outcome = attempt->end_ms ? attempt->outcome : OUTCOME_NONE,
        .exit_code = attempt->end_ms ? attempt->exit_code : -1,
        .reason = privacy_screen(asking, job, attempt->reason, attempt->reason),
    };
}

/* Explaining costs a pass of the policy, which a program that is only following the job has no use
 * for. */
static const char *reason_of(struct asking *asking, const struct job *job,
                             const struct job_query *query)
{
    if ((job->state == JOB_QUEUED || *awaited_node(asking->state, job)) && !query->after_version &&
        !recovery_holds(job))
        return policy_explain(asking->state, &asking->outlook, job, asking->arena).answer;
    return job->attempt && job->attempt->launch_ms ? job->attempt->reason : job->reason;
}

bool answer_job(struct asking *asking, const void *query, void *view)
{
    const struct state *state = asking->state;
    int64_t id = ((const struct job_query *)query)->job;
    const struct job *job = history_job(state, id, asking->arena, asking->error);
    /* Whoever waits for it must not take it for gone, and submit it again. */
    if (!job && state->cluster.reconciling && recovery_skipped(state, id, asking->arena))
        return FAIL(
            asking->error, ERROR_BUSY,
            "the cluster was restored, and its nodes have yet to say if they run job %" PRId64, id);
    if (!job)
        return false;
    int64_t count = min_i64(job_attempt_count(job), SHOWN_ATTEMPTS_MAX);
    struct attempt_view *attempts = ARENA_NEW(asking->arena, struct attempt_view, count);
    for (int64_t i = count, number = job->attempts; i--; number = job_attempt_before(job, number))
        attempts[i] = view_attempt(asking, job, history_attempt(state, job, number, asking->arena));
    struct launch launch = identity_controls(asking->user, job)
                               ? recipe_read(state, job, asking->arena).launch
                               : (struct launch){0};
    int64_t idle_ms = heartbeat_idle_ms(asking_fleet(asking), job, asking->outlook.now_ms);
    *(struct job_view *)view = (struct job_view){
        .id = job->id,
        .name = job->name,
        .state = job->state,
        .reason = privacy_screen_job(asking, job, reason_of(asking, job, query)),
        .exit_code = job->exit_code,
        .budget = state_budget(state, job->budget)->path,
        .user = state_identity(state, job->user)->name,
        .pool = state_pool(state, job->pool)->name,
        .milli_gpus = job->terms.milli_gpus,
        .gpu_memory_mib = job->terms.gpu_memory_mib,
        .gpu_allowance_mib =
            job->attempt
                ? terms_allowance_mib(
                      &job->terms,
                      state_node(asking->state, job->attempt->members->node)->gpu_memory_mib)
                : 0,
        .placement =
            placement_of(job->terms.placement, state_pool(asking->state, job->pool)->placement),
        .nodes = job->terms.nodes,
        .milli_cpus = job->terms.milli_cpus,
        .memory_mib = job->terms.memory_mib,
        .priority = job->terms.priority,
        .min_runtime_ms = job->terms.min_runtime_ms,
        .grace_ms = job->terms.grace_ms,
        .time_limit_ms = job->time_limit_ms,
        .no_resume = job->no_resume,
        .options = view_options(asking, job),
        .n_options = count_options(job),
        .option = option_had(job, count ? &attempts[count - 1] : NULL),
        .require = job->constraint ? (const char **)job->constraint->require : NULL,
        .n_require = job->constraint ? job->constraint->n_require : 0,
        .within = job->constraint ? job->constraint->within : "",
        .idle_ms = idle_ms,
        .idle = idle_ms >= state_pool(state, job->pool)->idle_after_ms,
        .awaited_node = awaited_node(state, job),
        .on_lost = job->wait_if_lost ? "wait" : "requeue",
        .submit_ms = job->submit_ms,
        .end_ms = job->end_ms,
        .protected_until_ms = protected_until_ms(job),
        .promised_start_ms = promised_start_ms(state, job),
        .preemptions = job->preemptions,
        .command = launch.arguments,
        .n_command = launch.n_arguments,
        .directory = launch.directory,
        .output = launch.output,
        .error = launch.error,
        .terminal = launch.terminal,
        .signal = launch.directory ? label_of(stop_signal_labels, launch.stop_signal) : "",
        .warning_ms = launch.warning_ms,
        .launcher = launch.launcher ? label_of(launcher_labels, launch.launcher) : "",
        .attempts = attempts,
        .n_attempts = (size_t)count,
        .version = job->version,
        .retries = job->retries,
        .failures = job->failures,
        .held = job->held,
        .booking = job->terms.booking,
        .after = job->after,
        .n_after = job->n_after,
        .array = job->array,
        .array_index = job->array ? job->array_index : -1,
        .begin_ms = job->begin_ms,
        .start_by_ms = job->start_by_ms,
        .now_ms = asking->outlook.now_ms,
    };
    return true;
}

static struct why_view view_why(struct asking *asking, const struct job *job, int64_t id)
{
    struct explanation why = policy_explain(asking->state, &asking->outlook, job, asking->arena);
    return (struct why_view){id,
                             job->state,
                             why.cause,
                             privacy_screen_job(asking, job, why.answer),
                             why.promised_start_ms,
                             why.estimated_start_ms};
}

bool answer_why(struct asking *asking, const void *query, void *view)
{
    const struct job *job = history_job(asking->state, ((const struct job_query *)query)->job,
                                        asking->arena, asking->error);
    if (job)
        *(struct why_view *)view = view_why(asking, job, job->id);
    return job;
}

bool answer_dry_run(struct asking *asking, const void *query, void *view)
{
    struct job job;
    /* An idle cluster's own time may be long past, and the submission's times count from now. */
    struct state now = *asking->state;
    now.cluster.now_ms = asking->outlook.now_ms;
    if (!submit_check(query, asking->error) ||
        !submit_resolve(&now, asking->user, query, &job, asking->arena, asking->error))
        return false;
    *(struct why_view *)view = view_why(asking, &job, 0);
    return true;
}
