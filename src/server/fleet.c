#include "server/fleet.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/log.h"
#include "core/attempt.h"
#include "server/assignment.h"
#include "server/leader.h"
#include "server/silence.h"

enum {
    HEARTBEAT_MAX_MS = 5000,
    HEARTBEATS_PER_SILENCE = 6,
    HEARTBEATS_TO_DOUBT = 3,
    GATHERING_MS = 1500, /* How long the executors get to find a new leader. */
    STRIKES_MAX = 5,
    ARRIVALS_PER_MS = 5, /* A handshake takes a quarter of a millisecond, on one of two replicas. */
    SPREADS_PER_SILENCE = 10,
    SPREADS_TO_GATHER = 3,
    RECOUNT_MS = 1000,
};

struct launching {
    int64_t job, attempt;
    int64_t since_ms;
    struct launching *prev, *next;
};

static const struct state *state_of(const struct leader *leader)
{
    return &leader->machine->state;
}

static int64_t heartbeat_ms(const struct leader *leader)
{
    return min_i64(state_of(leader)->cluster.settings.node_silence_ms / HEARTBEATS_PER_SILENCE,
                   HEARTBEAT_MAX_MS);
}

static int64_t spread_ms(struct leader *leader)
{
    const struct state *state = state_of(leader);
    struct fleet *fleet = &leader->fleet;
    int64_t mono_ms = leader_monotonic_ms(leader), nodes = 0;
    if (!fleet->counted_ms || mono_ms - fleet->counted_ms >= RECOUNT_MS) {
        for (size_t i = 0; i < state->nodes.count; i++)
            nodes += !state->nodes.items[i]->removed;
        fleet->spread_ms = nodes / ARRIVALS_PER_MS;
        fleet->counted_ms = mono_ms;
    }
    return min_i64(fleet->spread_ms, fleet->silence_ms / SPREADS_PER_SILENCE);
}

struct contact *fleet_contact(const struct fleet *fleet, int64_t node)
{
    return (size_t)node <= fleet->contacts.count ? fleet->contacts.items[node - 1] : NULL;
}

void fleet_stop_listening(struct fleet *fleet, struct contact *contact)
{
    if (contact->excused_until_ms)
        DL_DELETE(fleet->excused, contact);
    else if (contact->prev)
        DL_DELETE(fleet->heard, contact);
    contact->excused_until_ms = 0;
    contact->prev = NULL;
}

static struct contact *listen_for(struct fleet *fleet, int64_t node, int64_t mono_ms)
{
    while (fleet->contacts.count < (size_t)node) {
        struct contact *fresh = must_alloc(sizeof *fresh);
        fresh->node = (int64_t)fleet->contacts.count + 1;
        VECTOR_PUSH(&fleet->contacts, fresh);
    }
    struct contact *contact = fleet->contacts.items[node - 1];
    fleet_stop_listening(fleet, contact);
    contact->heard_ms = mono_ms;
    DL_APPEND(fleet->heard, contact);
    return contact;
}

static void await_launch(struct fleet *fleet, int64_t job, int64_t attempt, int64_t mono_ms)
{
    struct launching *launching = must_alloc(sizeof *launching);
    *launching = (struct launching){.job = job, .attempt = attempt, .since_ms = mono_ms};
    DL_APPEND(fleet->launching, launching);
}

static void drop_first_launch(struct fleet *fleet)
{
    struct launching *first = fleet->launching;
    DL_DELETE(fleet->launching, first);
    free(first);
}

void fleet_open(struct leader *leader)
{
    const struct state *state = state_of(leader);
    leader->fleet.silence_ms = state->cluster.settings.node_silence_ms;
    leader->fleet.gathered_ms =
        leader->since_ms + GATHERING_MS + SPREADS_TO_GATHER * spread_ms(leader);
    for (size_t i = 0; i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        if (node->joined && !node->lost) {
            listen_for(&leader->fleet, node->id, leader->since_ms)->awaited = true;
            leader->fleet.awaited++;
        }
        for (size_t j = 0; j < node->members.count; j++) {
            const struct job *job = node->members.items[j]->job;
            if (job->state == JOB_STARTING && node->members.items[j] == job->attempt->members)
                await_launch(&leader->fleet, job->id, job->attempt->number, leader->since_ms);
        }
    }
}

void fleet_close(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->contacts.count; i++) {
        free(fleet->contacts.items[i]->samples);
        free(fleet->contacts.items[i]);
    }
    free(fleet->contacts.items);
    while (fleet->launching)
        drop_first_launch(fleet);
}

void fleet_forget(struct fleet *fleet, struct session *session)
{
    if (session && session->node) {
        fleet_contact(fleet, session->node)->session = NULL;
        session->node = 0;
    }
}

void fleet_welcome(struct leader *leader, struct pending pending, int64_t node)
{
    if (muster_holds(leader, pending, node))
        return;
    const struct node *welcomed = state_node(state_of(leader), node);
    struct contact *contact = listen_for(&leader->fleet, node, leader_monotonic_ms(leader));
    if (!pending.session->served)
        return;
    fleet_forget(&leader->fleet, contact->session);
    leader->fleet.awaited -= contact->awaited;
    contact->awaited = false;
    contact->benched_until_ms = 0;
    contact->session = pending.session;
    contact->session->node = node;
    for (size_t i = 0; i < welcomed->members.count; i++) {
        const struct member *member = welcomed->members.items[i];
        size_t rank = (size_t)(member - member->job->attempt->members);
        if (attempt_assigns(member->job->attempt, rank))
            assignment_send(contact->session, leader->machine, member->job, rank, &leader->scratch);
    }
    session_reply(
        contact->session, pending.call, &welcome_schema,
        &(struct welcome){leader->machine->index, heartbeat_ms(leader), spread_ms(leader)});
    scheduler_reconsider(&leader->scheduler, welcomed->pool);
}

bool fleet_hear(struct leader *leader, const struct session *session, int64_t node)
{
    struct contact *contact = fleet_contact(&leader->fleet, node);
    /* A node whose hello is refused reports nothing, so it must be lost like a silent one. */
    if (!contact || contact->session != session)
        return false;
    if (contact->heard_ms < leader->fleet.doubted_before_ms) {
        scheduler_reconsider(&leader->scheduler, state_node(state_of(leader), node)->pool);
        leader_kick(leader);
    }
    listen_for(&leader->fleet, node, leader_monotonic_ms(leader));
    return true;
}

struct session *fleet_session(const struct fleet *fleet, int64_t node)
{
    const struct contact *contact = fleet_contact(fleet, node);
    return contact ? contact->session : NULL;
}

bool fleet_listens_to(const struct fleet *fleet, int64_t node)
{
    const struct contact *contact = fleet_contact(fleet, node);
    return contact && contact->session && contact->heard_ms >= fleet->doubted_before_ms;
}

bool fleet_reaches(const void *fleet, const struct node *node)
{
    return fleet_listens_to(fleet, node->id) && !fleet_contact(fleet, node->id)->benched_until_ms;
}

/* The summons's job, if that attempt is still live. */
static const struct job *live_job(const struct state *state, int64_t id, int64_t attempt)
{
    const struct job *job = job_table_get(&state->jobs, id);
    return job && job->attempt && job->attempt->number == attempt ? job : NULL;
}

/* Has the executor say hello again. */
static void dismiss(struct fleet *fleet, struct session *session)
{
    fleet_forget(fleet, session);
    if (session)
        session_push(session, MESSAGE_RESET, NULL, NULL);
}

static void dismiss_lost_nodes(struct leader *leader)
{
    const struct state *state = state_of(leader);
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        struct contact *contact =
            change.kind == RECORD_NODE ? fleet_contact(&leader->fleet, change.id) : NULL;
        if (contact && state_node(state, change.id)->lost) {
            fleet_stop_listening(&leader->fleet, contact);
            dismiss(&leader->fleet, contact->session);
        }
    }
}

/* Executors learn how often to send heartbeats only in a welcome. */
static void follow_silence_setting(struct leader *leader, int64_t mono_ms)
{
    struct fleet *fleet = &leader->fleet;
    int64_t silence_ms = state_of(leader)->cluster.settings.node_silence_ms;
    if (silence_ms == fleet->silence_ms)
        return;
    fleet->silence_ms = silence_ms;
    fleet_restart_timers(fleet, mono_ms);
    for (size_t i = 0; i < fleet->contacts.count; i++)
        dismiss(fleet, fleet->contacts.items[i]->session);
}

void fleet_entry_applied(struct leader *leader)
{
    const struct state *state = state_of(leader);
    int64_t mono_ms = leader_monotonic_ms(leader);
    dismiss_lost_nodes(leader);
    follow_silence_setting(leader, mono_ms);
    for (size_t i = 0; i < state->summonses.count; i++) {
        struct summons summons = state->summonses.items[i];
        const struct job *job = live_job(state, summons.job, summons.attempt);
        struct session *session = fleet_session(&leader->fleet, summons.node);
        if (job && job->state == JOB_STARTING && summons.rank == 0 && !job->attempt->start_ms)
            await_launch(&leader->fleet, summons.job, summons.attempt, mono_ms);
        if (session && job && attempt_assigns(job->attempt, (size_t)summons.rank))
            assignment_send(session, leader->machine, job, (size_t)summons.rank, &leader->scratch);
        else if (session)
            session_push(session, MESSAGE_RELEASE, &assignment_schema,
                         &(struct assignment){summons.job, summons.attempt,
                                              .index = leader->machine->index});
    }
}

/* A node that answers but cannot launch would otherwise be the best fit again and again. It gets no
 * work for one launch deadline, and for twice as long each time that this happens soon after. */
static void bench_late_node(struct leader *leader, const struct job *job, int64_t mono_ms)
{
    const struct member *late = job->attempt->members;
    while (late->start_ms)
        late++;
    struct contact *contact = fleet_contact(&leader->fleet, late->node);
    int64_t deadline_ms = state_of(leader)->cluster.settings.launch_deadline_ms;
    if (!contact || contact->benched_until_ms)
        return;
    if (mono_ms - contact->struck_ms > deadline_ms << STRIKES_MAX)
        contact->strikes = 0;
    contact->strikes = min_i64(contact->strikes + 1, STRIKES_MAX);
    contact->struck_ms = mono_ms;
    contact->benched_until_ms = mono_ms + (deadline_ms << (contact->strikes - 1));
    leader->fleet.pardon_ms = earlier_ms(leader->fleet.pardon_ms, contact->benched_until_ms);
    log_warning("the node %s did not launch job %" PRId64 ", and gets no work for %s",
                state_node(state_of(leader), late->node)->name, job->id,
                show_duration(contact->benched_until_ms - mono_ms).text);
}

static int64_t pardon_nodes(struct leader *leader, int64_t mono_ms)
{
    struct fleet *fleet = &leader->fleet;
    if (!fleet->pardon_ms || fleet->pardon_ms > mono_ms)
        return fleet->pardon_ms;
    fleet->pardon_ms = 0;
    for (size_t i = 0; i < fleet->contacts.count; i++) {
        struct contact *contact = fleet->contacts.items[i];
        if (contact->benched_until_ms && contact->benched_until_ms <= mono_ms) {
            contact->benched_until_ms = 0;
            scheduler_reconsider(&leader->scheduler,
                                 state_node(state_of(leader), contact->node)->pool);
        }
        fleet->pardon_ms = earlier_ms(fleet->pardon_ms, contact->benched_until_ms);
    }
    return fleet->pardon_ms;
}

static int64_t give_up_on_launches(struct leader *leader, int64_t mono_ms)
{
    const struct state *state = state_of(leader);
    int64_t deadline_ms = state->cluster.settings.launch_deadline_ms;
    for (; leader->fleet.launching; drop_first_launch(&leader->fleet)) {
        const struct launching *first = leader->fleet.launching;
        const struct job *job = live_job(state, first->job, first->attempt);
        if (!job || job->state != JOB_STARTING)
            continue;
        /* The core judges by cluster time, so both clocks must have passed the deadline. */
        int64_t left_ms = deadline_ms - min_i64(mono_ms - first->since_ms,
                                                leader_time_ms(leader) - job->attempt->launch_ms);
        if (left_ms > 0)
            return mono_ms + left_ms;
        bench_late_node(leader, job, mono_ms);
        leader_propose(leader, COMMAND_STOP,
                       &(struct stop){first->job, first->attempt, OUTCOME_NOT_LAUNCHED, 0}, NULL);
    }
    return 0;
}

int64_t fleet_work(struct leader *leader, int64_t mono_ms)
{
    leader->fleet.doubted_before_ms = mono_ms - HEARTBEATS_TO_DOUBT * heartbeat_ms(leader);
    leader->fleet.worked_ms = mono_ms;
    int64_t next_ms = silence_work(leader, mono_ms);
    next_ms = earlier_ms(next_ms, give_up_on_launches(leader, mono_ms));
    return earlier_ms(next_ms, pardon_nodes(leader, mono_ms));
}

bool fleet_is_gathering(const struct leader *leader)
{
    return leader->fleet.awaited && leader_monotonic_ms(leader) < leader->fleet.gathered_ms;
}

void fleet_restart_timers(struct fleet *fleet, int64_t mono_ms)
{
    for (struct contact *contact = fleet->heard; contact; contact = contact->next)
        contact->heard_ms = mono_ms;
    for (struct contact *contact = fleet->excused; contact; contact = contact->next)
        contact->excused_until_ms = max_i64(contact->excused_until_ms, mono_ms + fleet->silence_ms);
    for (struct launching *launching = fleet->launching; launching; launching = launching->next)
        launching->since_ms = mono_ms;
}
