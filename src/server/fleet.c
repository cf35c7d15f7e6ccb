#include "server/fleet.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/log.h"
#include "core/attempt.h"
#include "server/assignment.h"
#include "server/leader.h"

enum {
    HEARTBEAT_MAX_MS = 5000,
    HEARTBEATS_PER_SILENCE = 6,
    HEARTBEATS_TO_DOUBT = 3,
};

struct contact {
    int64_t node;
    struct session *session;
    int64_t heard_ms;
    struct contact *prev, *next; /* In `heard`, when `prev` is not NULL. */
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

static struct contact *find_contact(const struct fleet *fleet, int64_t node)
{
    return (size_t)node <= fleet->contacts.count ? fleet->contacts.items[node - 1] : NULL;
}

static void stop_listening(struct fleet *fleet, struct contact *contact)
{
    if (contact->prev)
        DL_DELETE(fleet->heard, contact);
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
    stop_listening(fleet, contact);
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
    for (size_t i = 0; i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        if (node->joined && !node->lost)
            listen_for(&leader->fleet, node->id, leader->since_ms);
        for (size_t j = 0; j < node->members.count; j++) {
            const struct job *job = node->members.items[j]->job;
            if (job->state == JOB_STARTING && node->members.items[j] == job->attempt->members)
                await_launch(&leader->fleet, job->id, job->attempt->number, leader->since_ms);
        }
    }
}

void fleet_close(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->contacts.count; i++)
        free(fleet->contacts.items[i]);
    free(fleet->contacts.items);
    while (fleet->launching)
        drop_first_launch(fleet);
}

void fleet_forget(struct fleet *fleet, struct session *session)
{
    if (session && session->node) {
        find_contact(fleet, session->node)->session = NULL;
        session->node = 0;
    }
}

void fleet_welcome(struct leader *leader, struct pending pending, int64_t node)
{
    const struct node *welcomed = state_node(state_of(leader), node);
    struct contact *contact = listen_for(&leader->fleet, node, leader_monotonic_ms(leader));
    if (!pending.session->served)
        return;
    fleet_forget(&leader->fleet, contact->session);
    contact->session = pending.session;
    contact->session->node = node;
    for (size_t i = 0; i < welcomed->members.count; i++) {
        const struct member *member = welcomed->members.items[i];
        size_t rank = (size_t)(member - member->job->attempt->members);
        if (attempt_assigns(member->job->attempt, rank))
            assignment_send(contact->session, leader->machine, member->job, rank, &leader->scratch);
    }
    session_reply(contact->session, pending.call, &welcome_schema,
                  &(struct welcome){leader->machine->index, heartbeat_ms(leader)});
    scheduler_reconsider(&leader->scheduler, welcomed->pool);
}

bool fleet_hear(struct leader *leader, const struct session *session, int64_t node)
{
    struct contact *contact = find_contact(&leader->fleet, node);
    if (!contact || !contact->prev)
        return false;
    if (contact->heard_ms < leader->fleet.doubted_before_ms) {
        scheduler_reconsider(&leader->scheduler, state_node(state_of(leader), node)->pool);
        leader_kick(leader);
    }
    listen_for(&leader->fleet, node, leader_monotonic_ms(leader));
    return contact->session == session;
}

struct session *fleet_session(const struct fleet *fleet, int64_t node)
{
    const struct contact *contact = find_contact(fleet, node);
    return contact ? contact->session : NULL;
}

bool fleet_reaches(const void *fleet, const struct node *node)
{
    const struct contact *contact = find_contact(fleet, node->id);
    return contact && contact->session &&
           contact->heard_ms >= ((const struct fleet *)fleet)->doubted_before_ms;
}

/* The summons's job, if that attempt is still live. */
static const struct job *live_job(const struct state *state, int64_t id, int64_t attempt)
{
    const struct job *job = job_table_get(&state->jobs, id);
    return job && job->attempt && job->attempt->number == attempt ? job : NULL;
}

void fleet_entry_applied(struct leader *leader)
{
    const struct state *state = state_of(leader);
    int64_t mono_ms = leader_monotonic_ms(leader);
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

static void deadline_applied(struct leader *leader, struct waiter *waiter,
                             const struct receipt *receipt, const struct error *error)
{
    (void)leader, (void)waiter, (void)receipt, (void)error;
}

static int64_t give_up_on_nodes(struct leader *leader, int64_t mono_ms)
{
    struct fleet *fleet = &leader->fleet;
    int64_t silence_ms = state_of(leader)->cluster.settings.node_silence_ms;
    while (fleet->heard && mono_ms - fleet->heard->heard_ms >= silence_ms) {
        struct contact *contact = fleet->heard;
        log_warning("the node %s is lost after %s of silence",
                    state_node(state_of(leader), contact->node)->name,
                    show_duration(silence_ms).text);
        stop_listening(fleet, contact);
        fleet_forget(fleet, contact->session);
        leader_propose(leader, COMMAND_NODE_LOST, &(struct node_lost){contact->node},
                       deadline_applied);
    }
    return fleet->heard ? fleet->heard->heard_ms + silence_ms : 0;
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
        leader_propose(leader, COMMAND_STOP,
                       &(struct stop){first->job, first->attempt, OUTCOME_NOT_LAUNCHED, 0},
                       deadline_applied);
    }
    return 0;
}

int64_t fleet_work(struct leader *leader, int64_t mono_ms)
{
    leader->fleet.doubted_before_ms = mono_ms - HEARTBEATS_TO_DOUBT * heartbeat_ms(leader);
    return earlier_ms(give_up_on_nodes(leader, mono_ms), give_up_on_launches(leader, mono_ms));
}

void fleet_restart_timers(struct fleet *fleet, int64_t mono_ms)
{
    for (struct contact *contact = fleet->heard; contact; contact = contact->next)
        contact->heard_ms = mono_ms;
    for (struct launching *launching = fleet->launching; launching; launching = launching->next)
        launching->since_ms = mono_ms;
}
