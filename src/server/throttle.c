#include "server/throttle.h"

#include <stdlib.h>

#include "core/quota.h"

enum {
    WAITING_MAX = 4096,
    WAITING_BYTES_MAX = 8 << 20, /* A quarter of what the proposer takes from everyone. */
    /* A command on more jobs than this is in bulk. One on fewer counts as that many requests. */
    FEW_JOBS = 64,
    BULK_JOBS_MAX = 10000,
    /* For a user who has had nothing in bulk accepted lately, so that others cannot keep them out.
     */
    NEWCOMER_BULK_JOBS_MAX = 2 * BULK_JOBS_MAX,
    NEWCOMER_MS = 10000,
    TIME_SHARES = 2, /* One user's queries may take one part in this many. */
    TIME_BURST_MS = 100,
    CROWD_SHARES = 4,     /* Everybody's queries leave the rest one part in this many, */
    CROWD_BURST_MS = 100, /* once they have run for this long without a break. */
};

/* Debts, which time pays off, so that zero is a full allowance. */
struct allowance {
    int64_t paid_ms;
    int64_t milli_requests;
    int64_t rate;
    int64_t busy_ms; /* Times TIME_SHARES. */
    int64_t waiting, waiting_bytes;
    int64_t regular_until_ms; /* It is no newcomer to commands in bulk. */
};

void throttle_close(struct throttle *throttle)
{
    free(throttle->allowances.items);
    *throttle = (struct throttle){0};
}

static struct allowance *allowance_of(struct throttle *throttle, int64_t user)
{
    while (throttle->allowances.count < (size_t)user)
        VECTOR_PUSH(&throttle->allowances, (struct allowance){0});
    return &throttle->allowances.items[user - 1];
}

static void pay(struct allowance *allowance, int64_t now_ms)
{
    int64_t passed_ms = min_i64(max_i64(now_ms - allowance->paid_ms, 0), HOUR_MS);
    allowance->paid_ms = now_ms;
    allowance->milli_requests = max_i64(allowance->milli_requests - passed_ms * allowance->rate, 0);
    allowance->busy_ms = max_i64(allowance->busy_ms - passed_ms, 0);
}

bool throttle_admit(struct throttle *throttle, const struct state *state,
                    const struct identity *user, int64_t now_ms, struct error *error)
{
    if (user->kind != IDENTITY_USER)
        return true;
    struct allowance *allowance = allowance_of(throttle, user->id);
    allowance->rate = quota_of(state, user).rate;
    /* A second's worth may come at once. A limit that was lowered owes no more than that. */
    allowance->milli_requests = min_i64(allowance->milli_requests, allowance->rate * THOUSAND);
    pay(allowance, now_ms);
    if (allowance->milli_requests + THOUSAND > allowance->rate * THOUSAND)
        return FAIL(error, ERROR_BUSY, "%s is at their limit of %" PRId64 " requests a second",
                    user->name, allowance->rate);
    if (allowance->waiting >= WAITING_MAX || allowance->waiting_bytes >= WAITING_BYTES_MAX)
        return FAIL(error, ERROR_BUSY,
                    "%s is at the limit of %d requests, or %d MiB, waiting for the log", user->name,
                    WAITING_MAX, WAITING_BYTES_MAX >> 20);
    /* Once all together have as much waiting as one may, each gets an equal part of that. */
    if ((throttle->waiting >= WAITING_MAX &&
         allowance->waiting * throttle->waiting_users >= WAITING_MAX) ||
        (throttle->waiting_bytes >= WAITING_BYTES_MAX &&
         allowance->waiting_bytes * throttle->waiting_users >= WAITING_BYTES_MAX))
        return FAIL(
            error, ERROR_BUSY,
            "the leader has more requests than it can store, and %s has a full share waiting",
            user->name);
    allowance->milli_requests += THOUSAND;
    return true;
}

static void add_waiting(struct throttle *throttle, int64_t user, int64_t requests, int64_t bytes)
{
    struct allowance *allowance = allowance_of(throttle, user);
    throttle->waiting_users += (allowance->waiting + requests > 0) - (allowance->waiting > 0);
    allowance->waiting += requests;
    throttle->waiting += requests;
    allowance->waiting_bytes += bytes;
    throttle->waiting_bytes += bytes;
}

void throttle_count_waiting(struct throttle *throttle, int64_t user, size_t bytes, int64_t sign)
{
    add_waiting(throttle, user, sign, sign * (int64_t)bytes);
}

int64_t throttle_jobs_in(const struct command *command)
{
    if (command->type == COMMAND_SUBMIT)
        return (int64_t)((const struct submit *)command->body)->n_array;
    return command_rule(command->type)->schema == &cancel_schema
               ? (int64_t)((const struct cancel *)command->body)->n_jobs
               : 0;
}

static void count_jobs(struct throttle *throttle, int64_t user, int64_t jobs, int64_t sign)
{
    if (jobs > FEW_JOBS)
        throttle->bulk_jobs += sign * jobs;
    else if (jobs > 1)
        add_waiting(throttle, user, sign * (jobs - 1), 0);
}

bool throttle_admit_jobs(struct throttle *throttle, const struct identity *user, int64_t jobs,
                         int64_t now_ms, struct error *error)
{
    if (jobs > FEW_JOBS) {
        struct allowance *allowance = allowance_of(throttle, user->id);
        if (throttle->bulk_jobs >=
            (now_ms < allowance->regular_until_ms ? BULK_JOBS_MAX : NEWCOMER_BULK_JOBS_MAX))
            return FAIL(error, ERROR_BUSY,
                        "the leader has commands on %" PRId64 " jobs waiting for the log",
                        throttle->bulk_jobs);
        allowance->regular_until_ms = now_ms + NEWCOMER_MS;
    }
    count_jobs(throttle, user->id, jobs, 1);
    return true;
}

void throttle_end_jobs(struct throttle *throttle, int64_t user, int64_t jobs)
{
    count_jobs(throttle, user, jobs, -1);
}

bool throttle_has_time(struct throttle *throttle, const struct identity *user, int64_t now_ms,
                       struct error *error)
{
    struct allowance *allowance = allowance_of(throttle, user->id);
    pay(allowance, now_ms);
    return user->administrator || allowance->busy_ms <= TIME_BURST_MS ||
           FAIL(error, ERROR_BUSY, "the queries of %s have had their half of this replica's time",
                user->name);
}

void throttle_spend_time(struct throttle *throttle, const struct identity *user, int64_t spent_ms)
{
    /* A stall of the whole process is not the user's doing. */
    allowance_of(throttle, user->id)->busy_ms += TIME_SHARES * min_i64(spent_ms, SECOND_MS);
    throttle->busy_ms += CROWD_SHARES * min_i64(spent_ms, SECOND_MS);
}

bool throttle_is_crowded(struct throttle *throttle, int64_t now_ms)
{
    int64_t passed_ms = min_i64(max_i64(now_ms - throttle->paid_ms, 0), HOUR_MS);
    throttle->paid_ms = now_ms;
    throttle->busy_ms = max_i64(throttle->busy_ms - (CROWD_SHARES - 1) * passed_ms, 0);
    return throttle->busy_ms > CROWD_BURST_MS;
}
