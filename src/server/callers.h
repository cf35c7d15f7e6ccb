/* Clients and executors, and the way from each to the leader. A request goes to the leader in this
 * process, or is forwarded to the one in another, or is held for a moment while there is none.
 * Whenever the way changes, the caller gets MESSAGE_RESET and asks again, so nothing here tracks
 * what is unanswered. */
#ifndef ALLOT_SERVER_CALLERS_H
#define ALLOT_SERVER_CALLERS_H

#include "server/intake.h"
#include "server/mesh.h"
#include "server/unread.h"

struct caller {
    struct callers *callers;
    struct session *session;
    struct channel *channel; /* If it is connected here. */
    struct peer *peer; /* That forwards for it if it is not; otherwise, that it is forwarded to. */
    int64_t number;    /* On the link to that peer. */
    struct held *held;
    size_t held_bytes;
    struct stream *stream;
    bool overrun;        /* It does not read what it is sent, and is about to be dropped. */
    int64_t doubted_ms;  /* When it came, unless its key has been seen to be valid. */
    int64_t replicas_ms; /* As in its requests, or of the list that it was last sent. */
    struct caller *prev, *next;
    UT_hash_handle hh; /* By number, while it has a peer. */
    struct intake_place intake;
    struct unread_place unread;
};

struct callers {
    struct server *server;
    struct caller *all;
    struct caller *forwarded; /* By number. */
    int64_t last_number;
    int64_t leaderless_ms; /* Since when, if there is no leader. */
    bool holding;          /* Some caller may have requests held. */
    uv_timer_t timer;
    struct stream *streams; /* Waiting for their executors, by token. */
    struct splice *splices; /* Those that have them. */
    struct admission *admission;
    struct throttle stale_reads;
    struct intake *intake;
    struct unread unread;
    size_t held_bytes;                      /* Of them all. */
    int64_t reassured_ms[IDENTITY_REPLICA]; /* By kind: server/toil.h. */
};

struct callers *callers_open(struct server *server);
void callers_close(struct callers *callers);

void callers_accept(struct callers *callers, struct channel *channel);

/* There may be a way to the leader now: tries the requests that are held. */
void callers_reroute(struct callers *callers);

void callers_leader_changed(struct callers *callers);

/* The link that this replica dialled to the peer has gone. */
void callers_link_lost(struct callers *callers, struct peer *peer);

/* Whether the leader has a good deal still to take of what this replica has forwarded. */
bool callers_are_backed_up(const struct callers *callers);

/* The link that the peer dialled has gone, and its callers with it. */
void callers_drop_remote(struct peer *peer);

/* A PEER_FORWARD or PEER_HANG_UP. */
void callers_take_remote(struct callers *callers, struct peer *peer,
                         const struct peer_message *message);

/* A PEER_DELIVER, PEER_HANG_UP or PEER_TAKEN, from the leader. */
void callers_deliver(struct callers *callers, struct peer *peer,
                     const struct peer_message *message);

/* Sends a request on its way. `frame` is its encoding. */
void caller_route(struct caller *caller, const struct message *message, struct bytes frame);

/* Ends a caller's connection, here or on the replica that forwards for it. Not while the leader is
 * at work. */
void caller_expel(struct caller *caller);

/* The same a moment from now, so at any time. It is sent nothing more. */
void caller_overrun(struct caller *caller);

/* Forgets a caller that is connected here, and hands over its channel. */
struct channel *caller_detach(struct caller *caller);

#endif
