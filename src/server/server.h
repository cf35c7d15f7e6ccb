/* One replica's process: the parts, and the loop that they share. */
#ifndef ALLOT_SERVER_SERVER_H
#define ALLOT_SERVER_SERVER_H

#include "config/config.h"
#include "server/gateway.h"
#include "server/leader.h"
#include "server/providers.h"
#include "wire/peer.h"

struct server {
    uv_loop_t *loop;
    const struct server_config *config;
    const struct replica_config *self;
    struct digest secret;
    struct principal administrator;
    struct network *network;
    struct listener *listener;
    struct replica *replica;
    struct replica_status status; /* As of the last change; the indexes in it are old. */
    struct machine machine;
    struct cluster_clock clock;
    struct leader_host host;
    struct leader *leader; /* While this replica serves as one. */
    bool ready;            /* And takes requests. */
    struct mesh *mesh;
    struct callers *callers;
    struct roster *roster;
    struct agreement *agreement;
    int64_t outvoted_index; /* Set just before it stops for that. */
    int64_t silenced_for;   /* The last drill that it went silent for. */
    struct chores *chores;
    uv_idle_t kick;
    uv_timer_t alarm, pulse;
    int64_t pulse_ms;
    struct arena scratch;             /* For one frame. */
    int64_t seats_revision, moved_ms; /* As the callers were last told. */
    int64_t logged_revision;          /* Of the membership. */
    bool is_removed;
    struct upkeep *upkeep;
    struct gateway gateway;
    struct providers providers;
};

/* The configuration is borrowed. Close the server, and run the loop, whether this succeeds or not.
 */
bool server_open(struct server *server, uv_loop_t *loop, const struct server_config *config,
                 struct error *error);
void server_close(struct server *server);

/* Refuses what server_open would, short of opening the data directory or a socket. */
bool server_check(const struct server_config *config, struct error *error);

/* Adds to what this replica tells the others of itself, several times a second. It must not block,
 * and what it points to must outlast the current turn of the loop. */
void server_add_status(const struct server *server, struct peer_status *status);

/* A message whose kind is PEER_FOR_OTHERS or later. */
struct peer;
void server_take_peer_message(struct server *server, struct peer *peer,
                              const struct peer_message *message);

#endif
