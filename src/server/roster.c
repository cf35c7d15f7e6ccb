#include "server/roster.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/system.h"
#include "core/seats.h"
#include "raft/consensus.h"
#include "server/mesh.h"
#include "wire/views.h"

enum { ANSWERS_AWAITED_MS = 300 };

struct inquiry {
    struct pending pending;
    struct replica_status status; /* When it was asked. */
    int64_t until_ms;
    struct inquiry *prev, *next;
};

struct roster {
    struct server *server;
    struct inquiry *inquiries; /* Oldest first. */
    uv_timer_t timer;
};

struct roster *roster_open(struct server *server)
{
    struct roster *roster = must_alloc(sizeof *roster);
    roster->server = server;
    uv_timer_init(server->loop, &roster->timer);
    roster->timer.data = roster;
    return roster;
}

static void drop_first(struct roster *roster)
{
    struct inquiry *inquiry = roster->inquiries;
    DL_DELETE(roster->inquiries, inquiry);
    pending_close(&inquiry->pending);
    free(inquiry);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void roster_close(struct roster *roster)
{
    while (roster->inquiries)
        drop_first(roster);
    uv_close((uv_handle_t *)&roster->timer, on_timer_closed);
}

size_t roster_list(const struct server *server, struct roster_line lines[REPLICAS_MAX])
{
    size_t count;
    const struct replica_member *members = replica_members(server->replica, &count);
    for (size_t i = 0; i < count; i++) {
        const struct peer *peer = mesh_find(server->mesh, members[i].id);
        struct roster_line *line = &lines[i];
        *line = (struct roster_line){members[i], .is_voter = !members[i].is_learner,
                                     .is_self = members[i].id == server->self->id};
        line->is_up = line->is_self || (peer && mesh_is_up(peer));
        line->heard_ms = line->is_self ? monotonic_ms() : peer ? peer->heard_ms : 0;
        if (line->heard_ms)
            line->status = peer ? peer->status : mesh_own_status(server);
    }
    return count;
}

static struct replica_view view_line(const struct server *server, const struct roster_line *line,
                                     const struct replica_status *own)
{
    const struct replica_member *member = &line->member;
    struct replica_view view = {member->name,
                                member->address,
                                member->site,
                                "down",
                                -1,
                                -1,
                                -1,
                                -1,
                                member->id,
                                stage_labels[line->is_voter ? STAGE_VOTING : STAGE_JOINING],
                                line->is_voter,
                                -1,
                                line->status.http};
    if (!own->has_joined && !server->config->join)
        view.stage = "founding";
    if (!line->heard_ms)
        return view;
    if (line->is_up) {
        view.role = member->id == own->leader             ? "leader"
                    : line->status.role == ROLE_CANDIDATE ? "candidate"
                                                          : "follower";
        view.round_trip_ms =
            line->is_self ? 0
                          : consensus_round_trip_ms(replica_consensus(server->replica), member->id);
    }
    view.applied_index = line->status.applied_index;
    view.lag = max_i64(own->applied_index - line->status.applied_index, 0);
    view.checkpoint_index = line->status.checkpoint_index;
    view.transfers = line->status.transfers;
    return view;
}

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct replica_view *)a)->id, ((const struct replica_view *)b)->id);
}

/* The members, and the seats that Raft has yet to take in or has just let go. */
static size_t view_replicas(const struct server *server, const struct seats *seats,
                            const struct replica_status *own, struct replica_view *views)
{
    struct roster_line lines[REPLICAS_MAX];
    size_t count = roster_list(server, lines);
    for (size_t i = 0; i < count; i++)
        views[i] = view_line(server, &lines[i], own);
    for (const struct seat *seat = seats->all; seat < seats->all + seats->n_all; seat++) {
        size_t i = 0;
        while (i < count && views[i].id != seat->id)
            i++;
        struct roster_line absent = {
            .member = {seat->id, seat->name, seat->address, .site = seat->site}};
        if (i == count && seat->stage != STAGE_VOTING)
            views[count++] = view_line(server, &absent, own);
        if (i < count)
            views[i].stage = stage_labels[seat->stage];
    }
    qsort(views, count, sizeof *views, by_id);
    return count;
}

static void answer(struct server *server, struct session *session, int64_t call,
                   const struct replica_status *own)
{
    const struct server_config *config = server->config;
    struct arena arena = {0};
    struct seats seats = seats_read(&server->machine.state, &arena);
    struct replica_view *replicas =
        ARENA_NEW(&arena, struct replica_view, REPLICAS_MAX + seats.n_all);
    struct cluster_view view = {
        .leader = mesh_name(server->mesh, own->leader),
        .term = own->term,
        .replicas = replicas,
        .n_replicas = view_replicas(server, &seats, own, replicas),
        .cluster = config->cluster,
        .answered_by = config->name,
        .now_ms = server->machine.state.cluster.now_ms,
        .settings = server->machine.state.cluster.settings,
        .leader_site = seats.leader_site,
        .election_timeout_ms = replica_status(server->replica).election_timeout_ms,
    };
    session_reply(session, call, &cluster_view_schema, &view);
    arena_close(&arena);
}

static struct replica_status own_status(const struct server *server)
{
    struct replica_status status = server->status;
    status.applied_index = mesh_own_status(server).applied_index;
    return status;
}

void roster_answer_stale(struct roster *roster, struct session *session, int64_t call)
{
    struct replica_status status = own_status(roster->server);
    answer(roster->server, session, call, &status);
}

static bool all_have_applied(const struct mesh *mesh, int64_t index)
{
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh_is_up(mesh->all[i]) && mesh->all[i]->status.applied_index < index)
            return false;
    return true;
}

static void on_timer(uv_timer_t *timer)
{
    roster_review(timer->data);
}

void roster_review(struct roster *roster)
{
    for (; roster->inquiries; drop_first(roster)) {
        const struct inquiry *inquiry = roster->inquiries;
        int64_t left_ms = inquiry->until_ms - monotonic_ms();
        if (left_ms > 0 && !all_have_applied(roster->server->mesh, inquiry->status.applied_index)) {
            uv_timer_start(&roster->timer, on_timer, (uint64_t)left_ms, 0);
            return;
        }
        answer(roster->server, inquiry->pending.session, inquiry->pending.call, &inquiry->status);
    }
}

void roster_ask(struct roster *roster, struct pending pending)
{
    struct mesh *mesh = roster->server->mesh;
    struct inquiry *inquiry = must_alloc(sizeof *inquiry);
    *inquiry = (struct inquiry){pending, own_status(roster->server),
                                .until_ms = monotonic_ms() + ANSWERS_AWAITED_MS};
    DL_APPEND(roster->inquiries, inquiry);
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh_is_up(mesh->all[i]))
            mesh_send(mesh->all[i], mesh->all[i]->in,
                      &(struct peer_message){PEER_PROBE, .index = inquiry->status.applied_index});
    roster_review(roster);
}
