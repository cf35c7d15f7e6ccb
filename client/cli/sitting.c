#include "client/cli/sitting.h"

#include <signal.h>

#include "client/cli/attend.h"
#include "client/cli/courier.h"
#include "client/cli/print.h"
#include "client/cli/signals.h"
#include "client/cli/submit.h"
#include "client/cli/terminal.h"
#include "client/draft.h"

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, 0};

bool job_is_under_way(const struct job_view *job)
{
    return (job->state == JOB_RUNNING || job->state == JOB_STOPPING) && job->n_attempts &&
           job->attempts[job->n_attempts - 1].start_ms;
}

/* Until it runs, or has ended. */
static bool await_start(struct follow *follow)
{
    const struct job_view *job = &follow->view;
    if (job->state == JOB_QUEUED)
        print_note("job %" PRId64 " is queued: %s", job->id, job->reason);
    while (!job_is_under_way(job) && !job_state_is_final(job->state))
        if (!follow_await_change(follow))
            return false;
    return true;
}

/* `view` is of a job that is under way, or has ended before it could be shown. */
static bool show_terminal(struct cli *cli, struct follow *follow, const struct locker *locker)
{
    const struct job_view *job = &follow->view;
    struct visit visit = {.job = job, .rank = follow->rank, .end = VISIT_JOB_GONE};
    if (job_is_under_way(job)) {
        print_note("job %" PRId64 " is on %s%s%s; " TERMINAL_LEAVE_KEYS " detaches", job->id,
                   job->attempts[job->n_attempts - 1].nodes[follow->rank],
                   job->protected_until_ms > job->now_ms ? ", protected until " : "",
                   job->protected_until_ms > job->now_ms
                       ? show_moment(job->protected_until_ms, job->now_ms).text
                       : "");
        struct courier courier = locker ? courier_start(locker, job) : (struct courier){0};
        bool ok = attend(cli, &visit);
        courier_finish(courier, !ok || visit.end != VISIT_EXITED);
        if (!ok)
            return false;
    }
    if (visit.end == VISIT_LEFT) {
        print_note(
            "detached from job %" PRId64
            ", which keeps its GPUs: `allot attach %s` returns to it, and `allot cancel %" PRId64
            "` ends it",
            job->id, locker ? locker->name : show_decimal(job->id, 1).text, job->id);
        cli->exit_status = visit.signal ? 128 + visit.signal : 0;
        return true;
    }
    cli->exit_status = visit.exit_code;
    if (visit.end == VISIT_EXITED && follow->rank)
        return true;
    follow->only_attempt = job->n_attempts ? job->attempts[job->n_attempts - 1].attempt : 0;
    /* The node's copy has what the terminal showed last. */
    follow->skip = visit.shown_bytes;
    if (visit.end == VISIT_JOB_GONE && !follow_output(follow))
        return false;
    while (!job_state_is_final(job->state) && !job->attempts[job->n_attempts - 1].outcome &&
           job->attempts[job->n_attempts - 1].attempt == follow->only_attempt)
        if (!follow_await_change(follow))
            return false;
    if (!job_state_is_final(job->state))
        print_note("job %" PRId64 " was requeued: `allot attach %" PRId64 "` waits for it", job->id,
                   job->id);
    else if (!follow_to_end(follow))
        return false;
    if (locker && locker_stamp(locker, PARCEL_PROMPT))
        print_note("`allot attach %s` brings this shell back", locker->name);
    cli->exit_status = job_state_is_final(job->state) ? job_exit_status(job) : EXIT_UNFINISHED;
    return true;
}

/* A shell that nobody waits for any more would start later, and hold its GPUs idle. */
static bool await_or_withdraw(struct cli *cli, struct follow *follow, int signals, bool *withdrawn)
{
    client_interrupt_on(cli->client, signals);
    bool ok = follow_look(follow) && await_start(follow);
    client_interrupt_on(cli->client, -1);
    int signal = signals_take();
    *withdrawn = !ok || signal;
    if (!*withdrawn)
        return true;
    struct error why = cli->error;
    cli->shared.timeout_ms.given = false;
    if (!submit_withdraw(cli, follow->job))
        return false;
    cli->exit_status = EXIT_UNFINISHED;
    if (signal)
        print_note("cancelled job %" PRId64, follow->job);
    return signal ||
           FAIL(&cli->error, why.code, "cancelled job %" PRId64 ": %s", follow->job,
                why.code == ERROR_UNAVAILABLE ? "it had not started in time" : why.message);
}

int sitting_hold_interrupts(struct cli *cli)
{
    return signals_catch(interrupts, &cli->error);
}

void sitting_release_interrupts(void)
{
    signals_release(interrupts);
}

bool sitting_begin(struct cli *cli, int64_t job, int signals, const struct locker *locker)
{
    struct follow follow = {.cli = cli, .job = job, .live = true};
    bool withdrawn, ok = await_or_withdraw(cli, &follow, signals, &withdrawn);
    sitting_release_interrupts();
    ok = ok && (withdrawn || show_terminal(cli, &follow, locker));
    follow_close(&follow);
    return ok;
}

bool sitting_resume(struct cli *cli, struct follow *follow, const struct locker *locker)
{
    return await_start(follow) && show_terminal(cli, follow, locker);
}
