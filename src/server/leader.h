/* What a replica does for one term as the serving leader: it answers requests, keeps the executors
 * in step, and runs the policy. It has no socket, timer or clock of its own, so a simulation can
 * host it too. */
#ifndef ALLOT_SERVER_LEADER_H
#define ALLOT_SERVER_LEADER_H

#include "server/clock.h"
#include "server/fleet.h"
#include "server/machine.h"
#include "server/muster.h"
#include "server/procurement.h"
#include "server/proposer.h"
#include "server/scheduler.h"
#include "server/steward.h"
#include "server/throttle.h"

struct leader_host {
    /* As replica_propose. It applies nothing before it returns. */
    int64_t (*propose)(void *context, struct bytes entry);
    int64_t (*monotonic_ms)(void *context);
    int64_t (*wall_ms)(void *context);
    int64_t (*random)(void *context); /* Above 0, and not to be guessed. */
    /* Asks for a call of leader_work soon, from outside any other call. */
    void (*kick)(void *context);
    /* Answers a QUERY_CLUSTER whose read has been confirmed, and closes `pending`. */
    void (*describe_cluster)(void *context, struct pending pending);
    void *context;
    const struct digest *secret;
    struct cluster_init founding;                  /* For a cluster that is new. */
    struct consensus *(*consensus)(void *context); /* Without it the membership cannot change. */
    struct chores *chores;                         /* May be NULL. */
    int64_t secret_id;
    struct upkeep *upkeep; /* NULL in a simulation. */
    /* These two may be NULL. The first runs a provider's command, and later calls
     * procurement_report. */
    void (*provide)(void *context, const struct provider_task *task);
    bool (*check_provider)(void *context, const char *name, struct error *error);
};

struct leader {
    struct machine *machine;
    struct cluster_clock *clock;
    const struct leader_host *host;
    int64_t since_ms; /* Monotonic. */
    bool has_time;    /* Its clock is fit to stamp entries. */
    bool founding, expiring;
    struct session *sessions;
    struct proposer proposer;
    struct fleet fleet;
    struct scheduler scheduler;
    struct steward steward;
    struct watched *watched;
    struct throttle throttle;
    struct muster muster;
    struct arena scratch; /* Emptied by each call from outside. */
};

/* The arguments are borrowed. */
struct leader *leader_open(struct machine *machine, struct cluster_clock *clock,
                           const struct leader_host *host);

/* Sends MESSAGE_RESET to every session that it has served. */
void leader_close(struct leader *leader);

/* Whether it can take requests yet. This turns true in leader_work or leader_apply, and stays so.
 */
bool leader_is_ready(const struct leader *leader);

/* Any request but MESSAGE_PING and MESSAGE_STREAM_ATTACH. The body of a MESSAGE_STREAM_OPEN is by
 * now a stream_dial, from the replica that the client is on. */
void leader_receive(struct leader *leader, struct session *session, const struct message *message);

/* Call before the session closes, or turns to another leader. */
void leader_forget(struct leader *leader, struct session *session);

/* In place of machine_apply. */
bool leader_apply(struct leader *leader, int64_t index, struct bytes entry, struct error *error);

/* Does what is due, and returns the monotonic time at which to call it again, or 0 for only when
 * kicked. */
int64_t leader_work(struct leader *leader);

/* The process was held up, so the executors' silence until now proves nothing. */
void leader_was_stalled(struct leader *leader);

/* For the leader's parts. */
int64_t leader_monotonic_ms(const struct leader *leader);
int64_t leader_time_ms(struct leader *leader);
struct outlook leader_outlook(struct leader *leader);
void leader_kick(const struct leader *leader);
void leader_propose(struct leader *leader, enum command_type type, const void *body,
                    waiter_done *done); /* `done` may be NULL. */

#endif
