#include "core/cancel.h"

#include "core/attempt.h"
#include "core/check.h"
#include "core/contract.h"
#include "core/history.h"
#include "core/identity.h"
#include "core/job.h"
#include "core/ledger.h"

enum { CANCEL_JOBS_MAX = 100000 };

bool cancel_check(const void *body, struct error *error)
{
    const struct cancel *cancel = body;
    if (cancel->force && !*cancel->reason)
        return REFUSE(error, "--force needs a --reason, which goes in the ledger");
    return check_range("the number of jobs to cancel", (int64_t)cancel->n_jobs, 1, CANCEL_JOBS_MAX,
                       error) &&
           check_size("the reason", cancel->reason, REASON_BYTES_MAX, error);
}

static bool breaks_protection(const struct call *call, const struct job *job)
{
    return job->user != call->actor->id && job->attempt && job->attempt->launch_ms &&
           !job->attempt->outcome && !contract_allows_stop(job, call->state->cluster.now_ms);
}

static bool check_job(struct call *call, const struct cancel *cancel, int64_t id)
{
    struct state *state = call->state;
    const struct job *job = history_job(state, id, &state->scratch, call->error);
    if (!job)
        return false;
    const char *owner = state_identity(state, job->user)->name;
    if (!identity_controls(call->actor, job))
        return FAIL(call->error, ERROR_DENIED,
                    "only its owner, %s, or an administrator may cancel job %" PRId64, owner, id);
    if (breaks_protection(call, job) && !cancel->force)
        return REFUSE(call->error,
                      "job %" PRId64
                      " belongs to %s and is protected: breaking that needs --force and --reason",
                      id, owner);
    if (job_state_is_final(job->state))
        call->receipt->note =
            arena_printf(&state->scratch, "job %" PRId64 " had already ended (%s)", id,
                         label_of(job_state_labels, job->state));
    return true;
}

static void cancel_job(struct call *call, const struct cancel *cancel, struct job *job)
{
    struct state *state = call->state;
    const char *reason = arena_printf(&state->scratch, "cancelled by %s%s%s", call->actor->name,
                                      *cancel->reason ? ": " : "", cancel->reason);
    if (job->user != call->actor->id) {
        ledger_begin(state, "cancellation", call->actor);
        ledger_int(state, "job", job->id);
        ledger_text(state, "budget", state_budget(state, job->budget)->path);
        ledger_text(state, "user", state_identity(state, job->user)->name);
        ledger_bool(state, "forced", breaks_protection(call, job));
        ledger_text(state, "reason", cancel->reason);
        ledger_end(state);
    }
    job->cancelled = true;
    if (job->attempt && job->attempt->launch_ms) {
        attempt_stop(state, job, OUTCOME_CANCELLED, reason);
        return;
    }
    if (job->attempt)
        attempt_unpin(state, job);
    job_end(state, job, JOB_CANCELLED, reason);
}

bool cancel_apply(struct call *call, const void *body)
{
    const struct cancel *cancel = body;
    for (size_t i = 0; i < cancel->n_jobs; i++)
        if (!check_job(call, cancel, cancel->jobs[i]))
            return false;
    for (size_t i = 0; i < cancel->n_jobs; i++) {
        struct job *job = job_table_get(&call->state->jobs, cancel->jobs[i]);
        if (job && !job->cancelled)
            cancel_job(call, cancel, job);
    }
    return true;
}
