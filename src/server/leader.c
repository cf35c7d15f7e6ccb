#include "server/leader.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/log.h"
#include "core/history.h"
#include "core/level.h"
#include "server/requests.h"
#include "server/watch.h"
#include "wire/codec.h"

enum {
    CLOCKS_AWAITED_MS = 500, /* After this it stamps entries without a majority's clocks. */
    CLOCKS_RECHECK_MS = 5,
    EXPIRY_GATHERED_MS = 60000, /* So that an idle cluster expires many jobs with one entry. */
};

struct leader *leader_open(struct machine *machine, struct cluster_clock *clock,
                           const struct leader_host *host)
{
    struct leader *leader = must_alloc(sizeof *leader);
    *leader = (struct leader){.machine = machine, .clock = clock, .host = host};
    leader->since_ms = leader_monotonic_ms(leader);
    fleet_open(leader);
    leader_kick(leader);
    return leader;
}

void leader_close(struct leader *leader)
{
    while (leader->sessions) {
        struct session *session = leader->sessions;
        leader_forget(leader, session);
        session_push(session, MESSAGE_RESET, NULL, NULL);
    }
    proposer_close(&leader->proposer);
    muster_close(&leader->muster);
    fleet_close(&leader->fleet);
    scheduler_close(&leader->scheduler);
    throttle_close(&leader->throttle);
    arena_close(&leader->scratch);
    free(leader);
}

bool leader_is_ready(const struct leader *leader)
{
    return leader->has_time && state_is_founded(&leader->machine->state);
}

int64_t leader_monotonic_ms(const struct leader *leader)
{
    return leader->host->monotonic_ms(leader->host->context);
}

int64_t leader_time_ms(struct leader *leader)
{
    int64_t mono_ms = leader_monotonic_ms(leader);
    clock_hear(leader->clock, 0, leader->host->wall_ms(leader->host->context), mono_ms);
    int64_t now_ms =
        max_i64(clock_now(leader->clock, mono_ms), leader->machine->state.cluster.now_ms);
    /* Every replica would stop at an entry with a later stamp. */
    return min_i64(now_ms, CLUSTER_TIME_MAX_MS);
}

struct outlook leader_outlook(struct leader *leader)
{
    return (struct outlook){leader_time_ms(leader), fleet_reaches, &leader->fleet};
}

void leader_kick(const struct leader *leader)
{
    leader->host->kick(leader->host->context);
}

static void ignore_result(struct leader *leader, struct waiter *waiter,
                          const struct receipt *receipt, const struct error *error)
{
    (void)leader, (void)waiter, (void)receipt, (void)error;
}

void leader_propose(struct leader *leader, enum command_type type, const void *body,
                    waiter_done *done)
{
    struct buffer encoded = {0};
    struct error early;
    ALLOT_ASSERT(level_admits_command(&leader->machine->state, command_rule(type), body, &early));
    codec_encode(&encoded, command_rule(type)->schema, body);
    int64_t entropy =
        command_rule(type)->needs_entropy ? leader->host->random(leader->host->context) : 0;
    proposer_add_command(
        &leader->proposer, (struct entry_command){.type = type, .entropy = entropy},
        (struct waiter){
            .done = done ? done : ignore_result, .kind = type, .body = buffer_bytes(&encoded)});
    buffer_close(&encoded);
}

void leader_receive(struct leader *leader, struct session *session, const struct message *message)
{
    ALLOT_ASSERT(leader_is_ready(leader));
    arena_reset(&leader->scratch);
    if (!session->served)
        DL_APPEND(leader->sessions, session);
    session->served = true;
    requests_take(leader, session, message);
    if (leader->proposer.unsent)
        leader_kick(leader);
}

void leader_forget(struct leader *leader, struct session *session)
{
    if (!session->served)
        return;
    DL_DELETE(leader->sessions, session);
    session->served = false;
    fleet_forget(&leader->fleet, session);
    watch_forget(leader, session);
}

static void command_applied(void *context, size_t position, const struct receipt *receipt,
                            const struct error *error)
{
    struct leader *leader = context;
    proposer_command_applied(&leader->proposer, leader, leader->machine->index, position, receipt,
                             error);
}

bool leader_apply(struct leader *leader, int64_t index, struct bytes entry, struct error *error)
{
    arena_reset(&leader->scratch);
    if (!machine_apply(leader->machine, index, entry, command_applied, leader, error))
        return false;
    fleet_entry_applied(leader);
    watch_entry_applied(leader);
    proposer_entry_applied(&leader->proposer, leader, index);
    leader_kick(leader);
    return true;
}

static void founded(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                    const struct error *error)
{
    (void)waiter, (void)receipt;
    if (error)
        log_fatal("cannot found the cluster: %s", error->message);
    log_info("founded the cluster, with the administrator %s",
             leader->host->founding.administrator);
}

static void expired(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                    const struct error *error)
{
    (void)waiter, (void)receipt, (void)error;
    leader->expiring = false;
}

/* Every entry expires old jobs and does what else is due, so only an idle cluster needs one for
 * that alone. Returns cluster time. */
static int64_t expire_history(struct leader *leader, int64_t now_ms)
{
    const struct state *state = &leader->machine->state;
    int64_t due_ms = history_next_expiry_ms(state);
    if (due_ms)
        due_ms += min_i64(EXPIRY_GATHERED_MS, state->cluster.settings.job_retention_ms);
    due_ms = earlier_ms(due_ms, state_due_ms(state));
    if (!due_ms || leader->expiring)
        return 0;
    if (due_ms > now_ms)
        return due_ms;
    leader->expiring = true;
    proposer_add_read(&leader->proposer, (struct waiter){.done = expired});
    return 0;
}

int64_t leader_work(struct leader *leader)
{
    int64_t mono_ms = leader_monotonic_ms(leader), next_ms = 0;
    arena_reset(&leader->scratch);
    clock_hear(leader->clock, 0, leader->host->wall_ms(leader->host->context), mono_ms);
    leader->has_time |= clock_has_majority(leader->clock, mono_ms) ||
                        mono_ms - leader->since_ms >= CLOCKS_AWAITED_MS;
    if (!leader->has_time)
        return mono_ms + CLOCKS_RECHECK_MS;

    int64_t now_ms = leader_time_ms(leader);
    if (leader->machine->state.cluster.reconciling) {
        next_ms = muster_work(leader, mono_ms);
    } else if (leader_is_ready(leader)) {
        next_ms = muster_work(leader, mono_ms);
        next_ms = earlier_ms(next_ms, fleet_work(leader, mono_ms));
        int64_t due_ms = earlier_ms(scheduler_work(leader), expire_history(leader, now_ms));
        if (due_ms)
            next_ms = earlier_ms(next_ms, mono_ms + max_i64(due_ms - now_ms, 1));
    } else if (!leader->founding) {
        leader->founding = true;
        leader_propose(leader, COMMAND_CLUSTER_INIT, &leader->host->founding, founded);
    }
    steward_work(leader);
    return earlier_ms(next_ms, proposer_flush(&leader->proposer, leader_time_ms(leader), mono_ms,
                                              leader->host->propose, leader->host->context));
}

void leader_was_stalled(struct leader *leader)
{
    fleet_restart_timers(&leader->fleet, leader_monotonic_ms(leader));
}
