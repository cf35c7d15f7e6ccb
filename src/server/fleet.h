/* The leader's side of the executors: who is connected, what each should be running, and the
 * deadlines for silence and for launching. These run on the leader's monotonic clock from its
 * election, so that no outage counts against a node. */
#ifndef ALLOT_SERVER_FLEET_H
#define ALLOT_SERVER_FLEET_H

#include "server/session.h"

struct leader;

struct contact {
    int64_t node;
    struct session *session;
    int64_t heard_ms;
    bool awaited; /* It was in service at the election, and has yet to say hello. */
    int64_t strikes, struck_ms, benched_until_ms; /* For attempts that it did not launch. */
    int64_t excused_until_ms;                     /* While it is in `excused`. */
    struct contact *prev, *next; /* In `heard` or `excused`, when `prev` is not NULL. */
    struct gpu_sample *samples;  /* From its last heartbeat. */
    size_t n_samples;
    int64_t checkups; /* Proposed, and not yet applied. */
};

struct fleet {
    VECTOR(struct contact *) contacts; /* By node id - 1. */
    struct contact *heard;             /* The nodes in service, longest silent first. */
    struct launching *launching;       /* Attempts that may not have started, oldest first. */
    int64_t awaited;    /* Nodes that were in service at the election and have yet to say hello. */
    int64_t silence_ms; /* The setting that the welcomes were made from. */
    int64_t pardon_ms;  /* When a node that failed to launch next gets work again. */
    int64_t doubted_before_ms; /* A node last heard from before this gets no new work. */
    int64_t worked_ms;         /* The last call of fleet_work. */

    /* For server/silence.h. */
    struct contact *excused; /* Overdue, and not lost yet. */
    int64_t review_ms;
    bool suspicious;

    int64_t spread_ms, counted_ms; /* For welcomes, and when the nodes were counted for it. */
    int64_t gathered_ms;           /* When the nodes that are `awaited` have had their time. */
};

void fleet_open(struct leader *leader);
void fleet_close(struct fleet *fleet);

/* The node's join has been applied: sends it all its assignments, and the welcome. */
void fleet_welcome(struct leader *leader, struct pending pending, int64_t node);

/* Notes a sign of life from a node. False unless this session is the one that it was welcomed on.
 */
bool fleet_hear(struct leader *leader, const struct session *session, int64_t node);

void fleet_forget(struct fleet *fleet, struct session *session);

/* NULL for a node that this leader has never listened for. */
struct contact *fleet_contact(const struct fleet *fleet, int64_t node);

void fleet_stop_listening(struct fleet *fleet, struct contact *contact);

/* Whether the node is connected, and was heard from lately. */
bool fleet_listens_to(const struct fleet *fleet, int64_t node);

/* The node's session, or NULL. */
struct session *fleet_session(const struct fleet *fleet, int64_t node);

/* For struct outlook, with the fleet as its context. */
bool fleet_reaches(const void *fleet, const struct node *node);

/* Tells the executors what the last entry changed for them. */
void fleet_entry_applied(struct leader *leader);

/* Proposes what the deadlines call for. Returns the monotonic time of the next, or 0. */
int64_t fleet_work(struct leader *leader, int64_t mono_ms);

/* Whether the election was so recent that nodes are still on their way back. */
bool fleet_is_gathering(const struct leader *leader);

void fleet_restart_timers(struct fleet *fleet, int64_t mono_ms);

#endif
